#version 450

layout(binding = 0) uniform Placement {
    mat4 view_projection;
    mat4 model;
    mat3 normal_matrix;
};
layout(location = 0) in vec3 position;
layout(location = 1) in vec3 normal;
layout(location = 2) in vec2 uv;
layout(location = 0) out vec3 v_position;
layout(location = 1) out vec3 v_normal;
layout(location = 2) out vec2 v_uv;

void main() {
    v_position = (model * vec4(position, 1.0)).xyz;
    v_normal = normal_matrix * normal;
    v_uv = uv;
    gl_Position = view_projection * vec4(v_position, 1.0);
}

#version 450

layout(binding = 0) uniform Matrices {
    mat4 model_view_projection;
    mat3 normal_matrix;
};

layout(location = 0) in vec3 position;
layout(location = 1) in vec3 normal;
layout(location = 2) in vec2 uv;

layout(location = 0) out vec3 v_normal;
layout(location = 1) out vec2 v_uv;

void main() {
    v_normal = normal_matrix * normal;
    v_uv = uv;
    gl_Position = model_view_projection * vec4(position, 1.0);
}

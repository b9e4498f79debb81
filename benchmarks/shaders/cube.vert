#version 450

layout(set = 0, binding = 0) uniform Look { mat4 view_projection; vec4 tint; };
layout(push_constant) uniform Object { mat4 model; };
layout(location = 0) in vec3 position;
layout(location = 1) in vec3 normal;
layout(location = 2) in vec2 coordinates;
layout(location = 0) out vec2 uv;
layout(location = 1) out vec3 world_normal;

void main() {
    uv = coordinates;
    world_normal = mat3(model) * normal;
    gl_Position = view_projection * (model * vec4(position, 1.0));
}

#version 450

layout(binding = 0) uniform Frame { mat4 view_projection; vec4 eye; vec4 lights[3]; vec4 colors[3]; };
layout(push_constant) uniform Object { mat4 model; vec4 albedo; };
layout(location = 0) in vec3 position;
layout(location = 1) in vec3 normal;
layout(location = 0) out vec3 world_position;
layout(location = 1) out vec3 world_normal;

void main() {
    world_position = (model * vec4(position, 1.0)).xyz;
    world_normal = mat3(model) * normal;
    gl_Position = view_projection * vec4(world_position, 1.0);
}

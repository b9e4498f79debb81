#version 450

layout(push_constant) uniform Placement { mat4 model; };
layout(location = 0) in vec3 position;
layout(location = 0) out vec3 v_position;

void main() {
    v_position = (model * vec4(position, 1.0)).xyz;
}

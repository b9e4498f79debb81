#version 450

layout(push_constant) uniform Layer { vec4 color; };
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 result;

void main() {
    result = color * vec4(uv, 1.0 - uv.x, 1.0);
}

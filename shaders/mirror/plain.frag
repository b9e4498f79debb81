#version 450

layout(push_constant) uniform Material { vec4 paint; };
layout(location = 0) out vec4 result;

void main() {
    result = paint;
}

#version 450

layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 result;

void main() {
    result = vec4(mix(vec3(0.2, 0.4, 0.9), vec3(0.7, 0.8, 0.95), min(5.0 * uv.y, 1.0)), 1.0);
}

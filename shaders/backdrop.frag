#version 450

layout(binding = 0) uniform sampler2D backdrop;
layout(location = 0) in vec2 v_uv;
layout(location = 0) out vec4 result;

void main() {
    result = texture(backdrop, v_uv);
}

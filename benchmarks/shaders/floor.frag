#version 450

layout(binding = 0) uniform sampler2D surface;
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 result;

void main() {
    result = 0.5 * texture(surface, uv)
           + 0.3 * texture(surface, 2.7 * uv.yx + 0.3)
           + 0.2 * texture(surface, 0.37 * uv);
}

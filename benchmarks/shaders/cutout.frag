#version 450
// The shadow of foliage.

layout(set = 1, binding = 1) uniform sampler2D albedo_map;
layout(location = 0) in vec2 uv;

void main() {
    if (texture(albedo_map, uv).a < 0.5) discard;
}

#version 450
// Each of 40 by 25 tiles has a texture of its own, so neighbouring pixels index differently.
#extension GL_EXT_nonuniform_qualifier : require

layout(set = 0, binding = 1) uniform Mosaic { int count, spacing; };
layout(set = 1, binding = 0) uniform sampler2D pictures[];
layout(location = 0) in vec2 uv;
layout(location = 1) in vec3 world_normal;
layout(location = 0) out vec4 result;

const ivec2 TILES = ivec2(40, 25);

void main() {
    vec2 at = uv * TILES;
    ivec2 tile = clamp(ivec2(at), ivec2(0), TILES - 1);
    int index = (tile.y * TILES.x + tile.x) % count * spacing;
    vec4 color = textureGrad(pictures[nonuniformEXT(index)], at - tile, dFdx(at), dFdy(at));
    float light = 0.3 + 0.7 * max(dot(normalize(world_normal), vec3(0.424, 0.566, 0.707)), 0.0);
    result = vec4(light * color.rgb, 1.0);
}

#version 460
layout(binding = 0) uniform texture2D pictures[2];
layout(binding = 1) uniform sampler filtering;
layout(binding = 2) uniform sampler2DShadow shadow;
layout(binding = 3) uniform isampler3D volume;
layout(location = 0) out vec4 result;
float lit(sampler2DShadow map, vec4 at) { return textureProjLod(map, at, 0); }
void main() {
    vec2 at = gl_FragCoord.xy;
    result = textureGradOffset(sampler2D(pictures[1], filtering), at, dFdx(at), fwidth(at), ivec2(1));
    result.x += lit(shadow, result) + textureQueryLevels(shadow);
    result += texelFetch(volume, textureSize(volume, 0) - 1, 0);
}

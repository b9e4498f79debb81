#version 450
// Tone-maps `radiance`, which is twice the picture's size, and averages each 2x2 block. Mapping
// before averaging keeps the edges of highlights smooth.

layout(push_constant) uniform Film { float exposure; };
layout(binding = 0) uniform sampler2D radiance;
layout(location = 0) in vec2 v_uv;
layout(location = 0) out vec4 result;

// A toe that deepens the shadows, and a shoulder that never reaches 1.
vec3 film(vec3 light) {
    vec3 curved = light * (light + 0.12);
    return curved / (curved + 0.3 * light + 0.22);
}

void main() {
    vec2 off_center = v_uv - 0.5;
    float gain = exposure * (1.0 - 0.8 * dot(off_center, off_center));
    vec3 sum = vec3(0.0);
    for (int i = 0; i < 4; i++) {
        ivec2 texel = 2 * ivec2(gl_FragCoord.xy) + ivec2(i & 1, i >> 1);
        sum += film(gain * texelFetch(radiance, texel, 0).rgb);
    }
    result = vec4(0.25 * sum, 1.0);
}

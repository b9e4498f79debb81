#version 450
// A glow from four neighbours, tone mapping, a vignette and gamma.

layout(binding = 0) uniform sampler2D scene;
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 result;

void main() {
    vec3 color = texture(scene, uv).rgb;
    for (int i = 0; i < 4; i++) {
        vec2 offset = (vec2(i & 1, i >> 1) - 0.5) * vec2(0.003, 0.005);
        color += 0.15 * max(texture(scene, uv + offset).rgb - 1.0, 0.0);
    }
    color = (1.0 - exp(-1.3 * color)) * (1.0 - 0.8 * dot(uv - 0.5, uv - 0.5));
    result = vec4(pow(color, vec3(1.0 / 2.2)), 1.0);
}

#version 450

layout(binding = 1) uniform Material {
    vec3 light_direction;
    vec3 tint;
};
layout(binding = 2) uniform sampler2D surface;

layout(location = 0) in vec3 v_normal;
layout(location = 1) in vec2 v_uv;

layout(location = 0) out vec4 color;

void main() {
    float light = 0.25 + 0.75 * max(dot(normalize(v_normal), normalize(light_direction)), 0.0);
    color = vec4(light * tint * texture(surface, v_uv).rgb, 1.0);
}

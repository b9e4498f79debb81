#version 450
#extension GL_GOOGLE_include_directive : require
#include "land.glsl"

layout(binding = 0) uniform Eye {
    mat4 view_projection;
    vec3 camera_position;
};
layout(location = 0) in vec2 e_place;
layout(location = 0) out vec4 result;

void main() {
    const vec2 STEP = vec2(0.06, 0.0);
    float here = height(e_place);
    vec2 slope = vec2(height(e_place + STEP), height(e_place + STEP.yx)) - here;
    vec3 normal = normalize(vec3(-slope.x, STEP.x, -slope.y));
    vec3 ray = vec3(e_place.x, max(here, WATER), e_place.y) - camera_position;
    float range = length(ray);
    ray /= range;

    float grass = smoothstep(0.6, 0.85, normal.y) * (1.0 - smoothstep(0.7, 1.6, here));
    vec3 albedo = mix(vec3(0.24, 0.19, 0.15), vec3(0.09, 0.18, 0.04), grass);
    albedo = mix(vec3(0.5, 0.42, 0.27), albedo, smoothstep(0.0, 0.1, here));
    albedo = mix(albedo, vec3(0.85), smoothstep(2.4, 3.0, here + 1.2 * normal.y - 0.3));
    vec3 light = max(dot(normal, SUN), 0.0) * vec3(1.5, 1.25, 0.95) + vec3(0.14, 0.2, 0.32);
    vec3 lake = mix(vec3(0.05, 0.3, 0.3), vec3(0.01, 0.08, 0.17), smoothstep(0.0, 0.3, -here));
    lake = mix(lake, air(reflect(ray, vec3(0.0, 1.0, 0.0))), 0.25);
    vec3 color = mix(lake, albedo * light, smoothstep(-0.04, 0.02, here));
    result = vec4(mix(color, air(ray), 0.55 * smoothstep(6.0, 36.0, range)), 1.0);
}

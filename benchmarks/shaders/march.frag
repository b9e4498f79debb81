#version 450
// Sphere tracing through endless balls over rolling ground. Neighbours stop at different steps.

layout(push_constant) uniform View { float aspect; };
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 result;

float distance_to_scene(vec3 p) {
    vec3 cell = vec3(mod(p.x, 3.0) - 1.5, p.y - 0.8, mod(p.z, 3.0) - 1.5);
    return min(length(cell) - 0.7, p.y + 0.1 * sin(p.x) * sin(p.z));
}

void main() {
    vec2 screen = 2.0 * uv - 1.0;
    vec3 origin = vec3(0.3, 2.4, 0.0);
    vec3 direction = normalize(vec3(aspect * screen.x, -screen.y - 0.5, 1.6));
    float travelled = 0.0;
    for (int i = 0; i < 48; i++) {
        float gap = distance_to_scene(origin + travelled * direction);
        if (gap < 0.002 || travelled > 40.0) break;
        travelled += gap;
    }
    vec3 color = vec3(0.6, 0.7, 0.9);
    if (travelled < 40.0) {
        vec3 p = origin + travelled * direction;
        vec2 e = vec2(0.01, 0.0);
        vec3 normal = normalize(
            vec3(distance_to_scene(p + e.xyy), distance_to_scene(p + e.yxy), distance_to_scene(p + e.yyx))
            - distance_to_scene(p));
        float light = 0.15 + max(dot(normal, vec3(0.6, 0.64, -0.48)), 0.0);
        color = mix(color, light * vec3(0.9, 0.6, 0.4), exp(-0.004 * travelled * travelled));
    }
    result = vec4(color, 1.0);
}

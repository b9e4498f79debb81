#version 450
// Sphere tracing of a distance field, with soft shadows and ambient occlusion.

layout(binding = 0) uniform View {
    mat4 inverse_view_projection;
    vec3 camera_position;
    vec3 light_direction;
};
layout(location = 0) in vec2 v_uv;
layout(location = 0) out vec4 result;

const vec3 HAZE = vec3(0.62, 0.7, 0.8);
const float FAR = 12.0;

float smooth_min(float a, float b, float width) {
    float overlap = max(width - abs(a - b), 0.0) / width;
    return min(a, b) - 0.25 * width * overlap * overlap;
}

// A rounded cube, hollowed by a ball, with a ring melted onto its waist and a pearl inside.
float sculpture(vec3 p) {
    p.y -= 1.0;
    float cube = length(max(abs(p) - 0.88, 0.0)) - 0.12;
    float cage = -smooth_min(-cube, length(p) - 1.2, 0.08);
    float ring = length(vec2(length(p.xz) - 1.45, p.y)) - 0.1;
    return min(smooth_min(cage, ring, 0.25), length(p) - 0.62);
}

bool trace(vec3 origin, vec3 direction, float limit, out float travelled) {
    travelled = 0.0;
    for (int i = 0; i < 96 && travelled < limit; i++) {
        float gap = sculpture(origin + travelled * direction);
        travelled += gap;
        if (gap < 0.0005) return true;
    }
    return false;
}

vec3 normal_at(vec3 p) {
    vec2 e = vec2(0.003, -0.003);
    return normalize(e.xyy * sculpture(p + e.xyy) + e.yyx * sculpture(p + e.yyx)
                   + e.yxy * sculpture(p + e.yxy) + e.xxx * sculpture(p + e.xxx));
}

// The narrowest angle by which the ray to the light misses the sculpture.
float sunlight(vec3 p, vec3 to_light) {
    float light = 1.0, travelled = 0.03;
    for (int i = 0; i < 80 && travelled < 6.0 && light > 0.0; i++) {
        float gap = sculpture(p + travelled * to_light);
        light = min(light, 12.0 * gap / travelled);
        travelled += clamp(0.5 * gap, 0.02, 0.2);
    }
    return smoothstep(0.0, 1.0, light);
}

float openness(vec3 p, vec3 normal) {
    float open = 1.0;
    for (int i = 1; i <= 4; i++) {
        float reach = 0.12 * float(i);
        vec3 probe = p + reach * normal;
        open -= 0.16 * max(1.0 - min(sculpture(probe), probe.y) / reach, 0.0);
    }
    return max(open, 0.0);
}

vec3 shade(vec3 p, vec3 normal, vec3 direction, vec3 albedo) {
    vec3 to_light = normalize(light_direction);
    float sun = max(dot(normal, to_light), 0.0) * sunlight(p + 0.01 * normal, to_light);
    float highlight = pow(max(dot(normal, normalize(to_light - direction)), 0.0), 50.0);
    vec3 ambient = HAZE * (0.4 + 0.15 * normal.y) * openness(p, normal);
    return albedo * ambient + sun * vec3(1.0, 0.88, 0.7) * (albedo + 0.5 * highlight);
}

void main() {
    vec4 far_point = inverse_view_projection * vec4(2.0 * v_uv - 1.0, 0.5, 1.0);
    vec3 direction = normalize(far_point.xyz / far_point.w - camera_position);
    float to_floor = camera_position.y / max(-direction.y, 0.001), travelled;
    vec3 normal = vec3(0.0, 1.0, 0.0), albedo = vec3(0.55);
    bool hit = trace(camera_position, direction, min(to_floor, FAR), travelled);
    if (!hit) travelled = to_floor;
    vec3 p = camera_position + travelled * direction;
    if (hit) {
        normal = normal_at(p);
        albedo = distance(p, vec3(0.0, 1.0, 0.0)) < 0.7 ? vec3(0.85, 0.2, 0.06) : vec3(0.06, 0.4, 0.5);
    }
    float clearness = exp(-0.02 * max(travelled - 7.0, 0.0) * travelled);
    result = vec4(mix(HAZE, shade(p, normal, direction, albedo), clearness), 1.0);
}

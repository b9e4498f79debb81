#version 450

#include "world.glsl"

struct Finish {
    vec3 color;
    float metal;
    float roughness;
    float veining;
};
layout(binding = 4) uniform Finishes { Finish finishes[6]; };
layout(location = 0) in vec3 v_position;
layout(location = 1) in vec3 v_normal;
layout(location = 2) flat in int v_material;
layout(location = 0) out vec4 result;

// What a ray sees of the sky and the floor. Other objects are left out.
vec3 surroundings(vec3 origin, vec3 direction, float roughness) {
    float reach = origin.y / max(-direction.y, 0.01);
    vec2 blur = vec2(0.02 + pow(1.8 * roughness, 3.0) * reach * (1.0 + 0.1 * reach));
    float square = checker(floor_place(origin + reach * direction), blur);
    vec3 ground = vec3(1.3, 1.05, 0.85) * floor_color(square);
    vec3 above = mix(sky(direction), vec3(0.6, 0.5, 0.45), 2.0 * roughness * roughness);
    return mix(above, ground, smoothstep(0.0, 0.5 * roughness, -direction.y));
}

void main() {
    Finish finish = finishes[v_material];
    vec3 normal = normalize(v_normal), weights = normal * normal, place = 0.22 * v_position;
    float vein = dot(weights, vec3(veins(place.zy), veins(place.xz), veins(place.xy)));
    vec3 color = finish.color * (1.0 - finish.veining * vein);
    Material material = Material(
        color * (1.0 - finish.metal), mix(vec3(0.05), color, finish.metal), finish.roughness);
    vec3 bounce = reflect(normalize(v_position - camera_position), normal);
    vec3 mirrored = surroundings(v_position, bounce, finish.roughness);
    result = vec4(shade(v_position, normal, material, mirrored), 1.0);
}

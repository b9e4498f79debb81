// The shape of the land, and the air above it.

const vec3 SUN = vec3(-0.742, 0.424, -0.519);
const float WATER = 0.0;

float lattice(ivec2 cell) {
    uint bits = uint(cell.x) * 0x9E3779B1u ^ uint(cell.y) * 0x85EBCA77u;
    bits = (bits ^ bits >> 15) * 0x7FEB352Du;
    return float((bits ^ bits >> 15) & 0xFFFFu) / 65535.0;
}

float noise(vec2 point) {
    ivec2 cell = ivec2(floor(point));
    vec2 t = fract(point);
    t = t * t * t * (t * (6.0 * t - 15.0) + 10.0);
    return mix(
        mix(lattice(cell), lattice(cell + ivec2(1, 0)), t.x),
        mix(lattice(cell + ivec2(0, 1)), lattice(cell + ivec2(1, 1)), t.x),
        t.y
    );
}

// Mountains on either side of a winding valley.
float height(vec2 place) {
    vec2 point = 0.3 * place + vec2(7.3, 2.1);
    float sum = 0.0, weight = 0.55;
    for (int octave = 0; octave < 6; octave++) {
        sum += weight * noise(point);
        point = mat2(1.6, 1.2, -1.2, 1.6) * point;
        weight *= 0.46;
    }
    float bank = abs(place.x + 5.0 * noise(vec2(0.16 * place.y, 3.0)) - 2.5);
    float rise = max(smoothstep(0.0, 6.0, bank), smoothstep(4.0, 12.0, -place.y));
    return sum * sum * (1.2 + 6.5 * rise) - 0.55;
}

vec3 air(vec3 ray) {
    vec3 color = mix(vec3(0.72, 0.72, 0.74), vec3(0.13, 0.3, 0.68), smoothstep(-0.1, 0.4, ray.y));
    float sunward = max(dot(ray, SUN), 0.0);
    return color + sunward * sunward * sunward * vec3(0.4, 0.25, 0.08);
}

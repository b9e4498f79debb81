// The sky, the sun and its shadows, shared by every surface of the showcase.

layout(binding = 1) uniform World {
    mat4 sun_matrix;
    vec3 sun_position;
    vec3 camera_position;
    vec4 balls[4];  // centre and radius
};
layout(binding = 2) uniform sampler2DShadow shadow_map;
layout(binding = 3) uniform sampler2D noise;

const vec3 SUNLIGHT = vec3(4.4, 3.0, 1.8);

vec3 sky(vec3 direction) {
    float height = max(direction.y, 0.0);
    float sunward = 0.5 + 0.5 * dot(direction, normalize(sun_position));
    vec3 horizon = mix(vec3(0.95, 0.58, 0.42), vec3(2.0, 1.0, 0.35), sunward * sunward);
    vec3 color = mix(vec3(0.05, 0.2, 0.5), horizon, exp(-13.0 * height));
    return color + 0.6 * SUNLIGHT * pow(max(sunward, 0.0), 40.0);
}

// Percentage-closer filtering: nine bilinear comparisons. Moving the point off the surface keeps
// the surface from shadowing itself.
float sun_visibility(vec3 position, vec3 normal) {
    vec3 place = (sun_matrix * vec4(position + 0.045 * normal, 1.0)).xyz;
    vec2 texel = 1.0 / vec2(textureSize(shadow_map, 0));
    float sum = 0.0;
    for (int y = -1; y <= 1; y++) {
        for (int x = -1; x <= 1; x++) {
            vec2 uv = 0.5 * place.xy + 0.5 + texel * vec2(x, y);
            sum += texture(shadow_map, vec3(uv, place.z - 0.0005));
        }
    }
    return sum / 9.0;
}

// The share of the sky that the balls leave open.
float openness(vec3 position, vec3 normal) {
    float open = 1.0;
    for (int i = 0; i < balls.length(); i++) {
        vec3 away = balls[i].xyz - position;
        float squared = dot(away, away);
        float facing = max(dot(normal, away), 0.0) * inversesqrt(squared);
        open *= 1.0 - facing * min(balls[i].w * balls[i].w / squared, 1.0);
    }
    return open;
}

// From 0 to 1: thin veins along the contours of the noise.
float veins(vec2 place) {
    float height = texture(noise, place).r;
    float contour = abs(2.0 * fract(4.0 * height) - 1.0);
    return 0.5 * height + 0.5 * smoothstep(0.6, 1.1, contour);
}

struct Material {
    vec3 diffuse;
    vec3 reflectance;  // when seen head on
    float roughness;
};

// Lambert and GGX under the sun, light from the sky, and `mirrored` by Schlick's Fresnel term.
vec3 shade(vec3 position, vec3 normal, Material material, vec3 mirrored) {
    vec3 to_eye = normalize(camera_position - position), to_sun = normalize(sun_position);
    vec3 halfway = normalize(to_eye + to_sun);
    float sun = max(dot(normal, to_sun), 0.0) * sun_visibility(position, normal);
    float alpha = material.roughness * material.roughness, aligned = dot(normal, halfway);
    float spread = aligned * aligned * (alpha * alpha - 1.0) + 1.0;
    float highlight = alpha * alpha / (4.0 * spread * spread * max(dot(to_sun, halfway), 0.3));

    float grazing = pow(clamp(1.0 - dot(normal, to_eye), 0.0, 1.0), 5.0);
    vec3 fresnel = mix(material.reflectance, vec3(1.0), grazing * (1.0 - material.roughness));
    vec3 ambient = mix(vec3(0.3, 0.2, 0.15), vec3(0.17, 0.25, 0.42), 0.5 + 0.5 * normal.y);
    ambient *= openness(position, normal);
    vec3 color = material.diffuse * (1.0 - fresnel) * (ambient + sun * SUNLIGHT)
               + material.reflectance * highlight * sun * SUNLIGHT + fresnel * mirrored;

    float beyond = max(length(position.xz) - 7.0, 0.0);
    return mix(sky(-to_eye), color, exp(-0.0012 * beyond * beyond));
}

// The floor's diagonal squares: 0 or 1, and between them where an edge is within `blur`.
float checker(vec2 place, vec2 blur) {
    vec2 wave = clamp((2.0 * abs(fract(0.5 * place) - 0.5) - 0.5) / blur, -0.5, 0.5);
    return 0.5 + 2.0 * wave.x * wave.y;
}

vec2 floor_place(vec3 position) {
    return 0.55 * vec2(position.x + position.z, position.x - position.z);
}

vec3 floor_color(float square) {
    return mix(vec3(0.13, 0.085, 0.07), vec3(0.56, 0.51, 0.45), square);
}

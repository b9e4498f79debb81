#version 450
// A sunlit, shadowed, fogged material. Macros choose its features, as in an engine.

layout(set = 0, binding = 0) uniform Frame { mat4 view_projection, sun_projection; vec4 eye, sun; };
layout(set = 0, binding = 1) uniform sampler2DShadow shadow_map;
layout(set = 1, binding = 0) uniform Object { mat4 model; vec4 tint; };
layout(set = 1, binding = 1) uniform sampler2D albedo_map;
layout(set = 1, binding = 2) uniform sampler2D normal_map;
layout(location = 0) in vec2 uv;
layout(location = 1) in vec3 world_position;
layout(location = 2) in vec3 world_normal;
layout(location = 3) in vec3 world_tangent;
layout(location = 4) in vec3 from_sun;
layout(location = 0) out vec4 result;

const vec3 HAZE = vec3(0.7, 0.8, 0.95);

void main() {
    vec4 albedo = tint * texture(albedo_map, uv);
#ifdef DETAIL
    albedo.rgb *= 0.5 + 2.0 * texture(albedo_map, 0.13 * uv).g;
#endif
#ifdef ALPHA_TEST
    if (albedo.a < 0.5) discard;
#endif
    vec3 normal = normalize(world_normal), to_eye = normalize(eye.xyz - world_position);
#ifdef NORMAL_MAP
    vec3 tangent = normalize(world_tangent), bump = 2.0 * texture(normal_map, uv).xyz - 1.0;
    normal = normalize(mat3(tangent, cross(normal, tangent), normal) * bump);
#endif
    float facing = dot(normal, sun.xyz);
#ifdef ALPHA_TEST
    facing = 0.3 + 0.7 * abs(facing);  // Light passes through a leaf.
#endif
    float lit = textureLod(shadow_map, vec3(0.5 + 0.5 * from_sun.xy, from_sun.z - 0.002), 0.0);
    vec3 color = albedo.rgb * (HAZE * (0.3 + 0.15 * normal.y) + 2.0 * lit * max(facing, 0.0));
#ifdef SPECULAR
    color += 2.0 * lit * pow(max(dot(normal, normalize(sun.xyz + to_eye)), 0.0), 40.0);
    color += 0.4 * HAZE * pow(1.0 - min(abs(dot(normal, to_eye)), 1.0), 5.0);
#endif
#ifdef EMISSIVE
    color += vec3(4.0, 1.5, 0.3) * smoothstep(0.2, 0.4, albedo.r);
#endif
    float away = 0.011 * distance(eye.xyz, world_position);
    result = vec4(mix(HAZE, color, exp(-away * away)), albedo.a);
}

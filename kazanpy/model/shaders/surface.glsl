// What the colour and the geometry of a picture must agree on.
#include "frame.glsl"

layout(constant_id = 0) const bool has_base_map = false;

layout(binding = 2) uniform Material {
    vec4 base_factor;
    vec3 emissive_factor;
    float metallic_factor;
    float roughness_factor;
    float normal_scale;
    float occlusion_strength;
    float alpha_cutoff;
    bool blends;
    bool unlit;
    bool srgb;
    bool wound;
    bool triangles;
};
layout(binding = 3) uniform sampler2D base_map;

layout(location = 0) in vec3 v_position;
layout(location = 1) in vec3 v_normal;
layout(location = 3) in vec4 v_color;
layout(location = 5) in vec2 v_base_uv;

vec3 unit(vec3 v) { return v * inversesqrt(max(dot(v, v), 1e-36)); }

vec3 to_eye() { return orthographic != 0 ? backward : unit(-v_position); }

vec4 base_color() {
    vec4 color = clamp(base_factor * v_color, 0, 1);
    if (srgb) {
        vec3 curve = pow((color.rgb + 0.055) / 1.055, vec3(2.4));
        color.rgb = mix(curve, color.rgb / 12.92, lessThanEqual(color.rgb, vec3(0.04045)));
    }
    return has_base_map ? color * texture(base_map, v_base_uv) : color;
}

// Of the side that is seen. With none given, a triangle is flat, and a point or line has none.
vec3 surface_normal() {
    vec3 flat_normal = unit(cross(unit(dFdy(v_position)), unit(dFdx(v_position))));
    if (dot(v_normal, v_normal) == 0) return triangles ? flat_normal : vec3(0);
    bool is_behind = wound ? !gl_FrontFacing : dot(v_normal, triangles ? flat_normal : to_eye()) < 0;
    return unit(is_behind ? -v_normal : v_normal);
}

#version 450
#extension GL_GOOGLE_include_directive : require
#include "frame.glsl"
#include "placement.glsl"

layout(location = 0) in vec3 position;
layout(location = 1) in vec3 normal;
layout(location = 2) in vec4 tangent;
layout(location = 3) in vec4 color;
// Each map has its own coordinates, already transformed.
layout(location = 4) in vec2 base_uv;
layout(location = 5) in vec2 metallic_roughness_uv;
layout(location = 6) in vec2 normal_uv;
layout(location = 7) in vec2 occlusion_uv;
layout(location = 8) in vec2 emissive_uv;
layout(location = 9) in vec2 opacity_uv;
layout(location = 10) in float part;

layout(location = 0) out vec3 v_position;
layout(location = 1) out vec3 v_normal;
layout(location = 2) out vec4 v_tangent;
layout(location = 3) out vec4 v_color;
layout(location = 4) flat out uint v_id;
layout(location = 5) out vec2 v_base_uv;
layout(location = 6) out vec2 v_metallic_roughness_uv;
layout(location = 7) out vec2 v_normal_uv;
layout(location = 8) out vec2 v_occlusion_uv;
layout(location = 9) out vec2 v_emissive_uv;
layout(location = 10) out vec2 v_opacity_uv;
layout(location = 11) flat out int v_placement;

vec3 unit(vec3 v) { return v * inversesqrt(max(dot(v, v), 1e-30)); }

void main() {
    int index = first_placement + (joined ? int(part) : gl_InstanceIndex);
    Placement placement = placements[index];
    v_placement = index;
    v_position = placement.linear * position + placement.offset;
    v_normal = unit(placement.cofactors * normal);
    v_tangent = vec4(unit(placement.linear * tangent.xyz), tangent.w * sign(placement.signed_id));
    v_color = color;
    v_id = uint(abs(placement.signed_id));
    v_base_uv = base_uv;
    v_metallic_roughness_uv = metallic_roughness_uv;
    v_normal_uv = normal_uv;
    v_occlusion_uv = occlusion_uv;
    v_emissive_uv = emissive_uv;
    v_opacity_uv = opacity_uv;
    gl_Position = projection * vec4(v_position, 1);
    gl_PointSize = point_size;
}

#version 450
#extension GL_GOOGLE_include_directive : require
#include "surface.glsl"

layout(constant_id = 1) const bool has_holes = false;

layout(location = 4) flat in uint v_id;

layout(location = 0) out vec4 normal_and_depth;
layout(location = 1) out uint id;

void main() {
    normal_and_depth = vec4(surface_normal(), -dot(v_position, backward));
    id = v_id;
    if (has_holes && base_color().a < alpha_cutoff) discard;
}

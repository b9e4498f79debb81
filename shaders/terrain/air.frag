#version 450
#extension GL_GOOGLE_include_directive : require
#include "land.glsl"

layout(binding = 0) uniform Eye {
    mat4 inverse_view_projection;
    vec3 camera_position;
};
layout(location = 0) in vec2 v_uv;
layout(location = 0) out vec4 result;

void main() {
    vec4 far = inverse_view_projection * vec4(2.0 * v_uv - 1.0, 1.0, 1.0);
    result = vec4(air(normalize(far.xyz / far.w - camera_position)), 1.0);
}

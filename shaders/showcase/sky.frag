#version 450

#include "world.glsl"

layout(binding = 0) uniform View { mat4 inverse_view_projection; };
layout(location = 0) in vec2 v_uv;
layout(location = 0) out vec4 result;

void main() {
    vec4 point = inverse_view_projection * vec4(2.0 * v_uv - 1.0, 0.5, 1.0);
    vec3 direction = normalize(point.xyz / point.w - camera_position);
    vec2 overhead = direction.xz / (max(direction.y, 0.0) + 0.12);
    float cloud = smoothstep(0.5, 0.75, textureLod(noise, vec2(0.09, 0.2) * overhead, 0.0).r);
    cloud *= smoothstep(0.01, 0.15, direction.y);
    result = vec4(mix(sky(direction), vec3(1.6, 0.95, 0.65), 0.55 * cloud), 1.0);
}

#version 450
#extension GL_GOOGLE_include_directive : require
#include "land.glsl"

layout(quads, equal_spacing) in;
layout(binding = 0) uniform Eye {
    mat4 view_projection;
    vec3 camera_position;
};
layout(location = 0) in vec2 c_place[];
layout(location = 0) out vec2 e_place;

void main() {
    e_place = c_place[0] + gl_TessCoord.xy * (c_place[3] - c_place[0]);
    gl_Position = view_projection * vec4(e_place.x, max(height(e_place), WATER), e_place.y, 1.0);
}

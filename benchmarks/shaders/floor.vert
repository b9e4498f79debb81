#version 450
// Four vertices, as a strip, make a floor.

layout(push_constant) uniform Camera { mat4 view_projection; };
layout(location = 0) out vec2 uv;

void main() {
    vec2 place = 80.0 * vec2(gl_VertexIndex & 1, gl_VertexIndex >> 1) - 40.0;
    uv = place / 4.0;
    gl_Position = view_projection * vec4(place.x, 0.0, place.y, 1.0);
}

#version 450
// Four vertices, as a strip, make a square around each instance's disc.

layout(push_constant) uniform Group { vec2 center; };
layout(location = 0) in vec2 offset;
layout(location = 1) in vec4 color;
layout(location = 0) out vec2 v_corner;
layout(location = 1) flat out vec4 v_color;

const float RADIUS = 0.26;

void main() {
    v_corner = 2.0 * vec2(gl_VertexIndex & 1, gl_VertexIndex >> 1) - 1.0;
    v_color = color;
    gl_Position = vec4(center + offset + RADIUS * v_corner, 0.0, 1.0);
}

#version 450
// Each instance is one square patch of a 16 by 16 grid.

layout(location = 0) out vec2 v_place;

void main() {
    ivec2 cell = ivec2(gl_InstanceIndex & 15, gl_InstanceIndex >> 4);
    v_place = 2.0 * vec2(cell + ivec2(gl_VertexIndex & 1, gl_VertexIndex >> 1)) - vec2(16.0, 19.0);
}

#version 450
// Three vertices make one triangle over the whole pass, on the far plane.

layout(location = 0) out vec2 v_uv;

void main() {
    v_uv = 2.0 * vec2(gl_VertexIndex >> 1, gl_VertexIndex & 1);
    gl_Position = vec4(2.0 * v_uv - 1.0, 1.0, 1.0);
}

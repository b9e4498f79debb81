void main() {
    gl_Position = vec4(4 * ivec2(gl_VertexIndex & 1, gl_VertexIndex >> 1) - 1, 0.5, 1);
}

// One point for each vertex and instance, which carries an attribute.

layout(location = 3) in TYPE given;
layout(location = 0) flat out TYPE value;

void main() {
    value = given;
    gl_PointSize = 1;
    gl_Position = vec4((vec2(gl_VertexIndex, gl_InstanceIndex) + 0.5) * 2 / SIDE - 1, 0, 1);
}

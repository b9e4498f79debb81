// Linear in the domain, so that the driver's choice of triangles does not show.

layout(LAYOUT) in;
layout(push_constant) uniform Push { vec2 shift; };
layout(location = 0) in vec2 vectors[];
layout(location = 1) patch in float number;
layout(location = 0) out vec4 varied;

void main() {
    vec2 place = vectors[0] + gl_TessCoord.x * vectors[1] + gl_TessCoord.y * vectors[2];
    gl_Position = vec4((place + shift) * 2 / SIDE - 1, 0, 1);
    gl_PointSize = 1;
    varied = vec4(gl_TessCoord.xy, number, 1);
}

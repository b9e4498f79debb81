// Joins all the vertices of a primitive, the adjacent ones too, into another kind.

layout(INPUT, invocations = INVOCATIONS) in;
layout(OUTPUT, max_vertices = 6) out;
layout(push_constant) uniform Push { vec2 shift; vec2 pixel; };
layout(location = 0) in vec4 varied_in[];
layout(location = 1) in vec4 constant_in[];
layout(location = 0) out vec4 varied;
layout(location = 1) out vec4 constant;

void main() {
    for (int i = 0; i < gl_in.length(); i++) {
        gl_Position = gl_in[i].gl_Position;
        gl_Position.y += gl_InvocationID * pixel.y * gl_Position.w;
        gl_PointSize = gl_in[i].gl_PointSize;
        gl_PrimitiveID = 2 * gl_PrimitiveIDIn + gl_InvocationID;
#if ROUTED
        gl_Layer = (gl_PrimitiveIDIn + gl_InvocationID) % 2;
        gl_ViewportIndex = gl_PrimitiveIDIn / 2 % 2;
#endif
        varied = varied_in[i];
        constant = constant_in[i];
        EmitVertex();
        if (i == CUT) EndPrimitive();
    }
}

// A patch comes as its origin and two sides, with two tessellation levels beside each.

layout(vertices = 3) out;
layout(location = 0) in vec4 control[];
layout(location = 0) out vec2 vectors[];
layout(location = 1) patch out float number;

void main() {
    vectors[gl_InvocationID] = control[gl_InvocationID].xy;
    if (gl_InvocationID == 0) {
        number = gl_PrimitiveID;
        gl_TessLevelOuter = float[](control[0].z, control[0].w, control[1].z, control[1].w);
        gl_TessLevelInner = float[](control[2].z, control[2].w);
    }
}

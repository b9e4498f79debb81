#version 450
// Nearer edges are cut more finely. Neighbours agree on the edge that they share, so nothing cracks.

layout(vertices = 4) out;
layout(binding = 0) uniform Eye {
    mat4 view_projection;
    vec3 camera_position;
};
layout(location = 0) in vec2 v_place[];
layout(location = 0) out vec2 c_place[];

float level(vec2 a, vec2 b) {
    return clamp(260.0 / distance(0.5 * (a + b), camera_position.xz), 4.0, 32.0);
}

void main() {
    c_place[gl_InvocationID] = v_place[gl_InvocationID];
    if (gl_InvocationID == 0) {
        gl_TessLevelOuter[0] = level(v_place[0], v_place[2]);
        gl_TessLevelOuter[1] = level(v_place[0], v_place[1]);
        gl_TessLevelOuter[2] = level(v_place[1], v_place[3]);
        gl_TessLevelOuter[3] = level(v_place[2], v_place[3]);
        gl_TessLevelInner[0] = gl_TessLevelInner[1] = level(v_place[0], v_place[3]);
    }
}

#version 460
#extension GL_EXT_demote_to_helper_invocation : enable
layout(binding = 0) uniform Given { ivec4 given; };
layout(location = 0) out ivec4 result;
const int TABLE[3] = int[](4, 1, 7);
int total = 1;
int search(inout int x, int limit) {
    for (int i = 0; i < limit && x != 9; i++) {
        switch (x + i) {
            case 0: x++;
            case 1: continue;
            case 5: return i;
            default: total += TABLE[i];
        }
        do { if (++x > 6) break; } while (x < given.y);
    }
    return -1;
}
void main() {
    int x = int(gl_FragCoord.x);
    if (x == 7) discard; else if (!gl_FrontFacing) demote;
    result = ivec4(search(x, given.x + 3), x, total, helperInvocationEXT());
    gl_FragDepth = 0.25;
}

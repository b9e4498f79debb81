#if EARLY
layout(early_fragment_tests) in;
#endif
layout(location = 0) QUALIFIERS in vec4 varied;
layout(location = 1) flat in vec4 constant;
layout(location = 0) out vec4 color;
layout(location = 1) out vec4 facts;

void main() {
    color = COLOR;
    facts = vec4(constant.yz, FACT, gl_FrontFacing);
#if COVERS
    color.a = constant.x < 0.3 ? 0 : 1;  // What other values cover is the driver's choice.
#endif
#if MASKS
    gl_SampleMask[0] = int(gl_FragCoord.x) * 37 + int(gl_FragCoord.y);
#endif
#if WRITES_DEPTH
    gl_FragDepth = constant.w;
#endif
#if DISCARDS
    if ((int(gl_FragCoord.x) + 2 * int(gl_FragCoord.y)) % 5 == 0) discard;
#endif
}

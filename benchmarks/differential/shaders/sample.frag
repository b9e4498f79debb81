// One look-up for each pixel, with arguments from a buffer.

struct Arguments { vec4 place, dx, dy; float lod, reference; };
layout(binding = 0) uniform SAMPLER source;
layout(binding = 1) readonly buffer All { Arguments arguments[]; };
layout(location = 0) out TYPE result;

void main() {
    Arguments a = arguments[int(gl_FragCoord.y) * SIDE + int(gl_FragCoord.x)];
    result = TYPE(CALL);
}

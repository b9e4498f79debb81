#version 460
#extension GL_EXT_shader_explicit_arithmetic_types : enable
layout(local_size_x = 8) in;
layout(constant_id = 0) const int COUNT = 3;
struct Item { f16vec2 h; int16_t s; uint8_t b; double d; int64_t l; };
layout(binding = 0) buffer Data { layout(row_major) mat3x2 m; vec4 v; Item items[COUNT + 1]; uint words[]; };
void main() {
    uint i = gl_LocalInvocationIndex, carry, high, low;
    Item item = items[i];
    ivec2 exponent;
    vec2 whole, x = m * v.xyz + frexp(v.xy, exponent) + modf(v.zw, whole);
    mat2 square = inverse(m * transpose(m)) + outerProduct(x, whole);
    umulExtended(uaddCarry(i, words[i], carry), bitfieldExtract(i, 1, 3), high, low);
    item.h = mix(item.h, f16vec2(ldexp(x, exponent)), lessThan(x, whole));
    item.l = (item.l << item.s) / packInt2x32(exponent) % item.b;
    item.d = fma(item.d, determinant(square), double(high));
    items[low] = item;
    words[words.length() - 1] = packHalf2x16(refract(x, square[i], 0.5)) + findMSB(carry);
}

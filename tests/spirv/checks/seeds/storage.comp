#version 460
layout(local_size_x = 4, local_size_y = 2) in;
layout(binding = 0, rgba8) uniform image2D picture;
layout(binding = 1, r32ui) uniform uimage2DArray counts[2];
layout(binding = 2, r32i) uniform iimageBuffer line;
layout(binding = 3) uniform samplerBuffer table;
void main() {
    ivec2 at = ivec2(gl_GlobalInvocationID.xy);
    uint count = imageAtomicAdd(counts[1], ivec3(at, 0), imageSize(picture).x);
    imageStore(picture, at, imageLoad(picture, at.yx) + texelFetch(table, at.x));
    imageStore(line, textureSize(table) - at.x, ivec4(count));
}

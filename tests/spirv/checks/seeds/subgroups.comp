#version 460
#extension GL_KHR_shader_subgroup_arithmetic : enable
#extension GL_KHR_shader_subgroup_ballot : enable
#extension GL_KHR_shader_subgroup_clustered : enable
#extension GL_KHR_shader_subgroup_quad : enable
#extension GL_KHR_shader_subgroup_shuffle : enable
#extension GL_KHR_shader_subgroup_shuffle_relative : enable
#extension GL_KHR_shader_subgroup_vote : enable
layout(local_size_x = 20) in;
layout(binding = 0) buffer Data { vec2 values[]; };
void main() {
    uint i = gl_SubgroupInvocationID;
    vec2 x = values[i];
    uvec4 odd = subgroupBallot((i & 1) == 1) & gl_SubgroupLtMask;
    if (subgroupInverseBallot(odd) || subgroupElect()) x = subgroupInclusiveAdd(x);
    else x.y = subgroupClusteredMax(i, 4) + subgroupBallotExclusiveBitCount(odd);
    x += subgroupShuffleUp(subgroupQuadSwapDiagonal(x), 1) + subgroupBroadcast(x, 2);
    if (subgroupAllEqual(x) != subgroupXor(x.x > 0)) x = subgroupShuffle(x, subgroupBallotFindLSB(odd));
    values[i] = x;
}

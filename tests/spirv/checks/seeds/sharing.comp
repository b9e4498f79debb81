#version 460
#extension GL_EXT_buffer_reference : enable
#extension GL_EXT_buffer_reference_uvec2 : enable
layout(local_size_x = 8, local_size_y = 3) in;
layout(buffer_reference) buffer Node;
layout(buffer_reference) buffer Node { Node next; uint value; };
layout(binding = 0) buffer Data { uvec2 address; uint words[]; } data[2];
layout(push_constant) uniform Push { uint steps; Node head; };
shared uint totals[24];
shared struct { vec2 at; bool seen; } mark;
uint exchange(uint i) { barrier(); return totals[i ^ 1]; }
void main() {
    uint i = gl_LocalInvocationIndex, kept[40];
    kept[i] = atomicAdd(totals[i / 2], gl_GlobalInvocationID.x);
    for (uint step = 0; step < steps + 2; step++) {
        totals[i] += exchange(i);
        memoryBarrierShared();
    }
    Node node = mark.seen ? head.next : Node(data[0].address);
    mark.at[i] = atomicMax(node.value, kept[steps]);
    atomicCompSwap(data[i & 1].words[i], 0, uvec2(node).x);
}

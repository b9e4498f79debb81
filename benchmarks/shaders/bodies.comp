#version 450
// The pull on each body of all the others. A workgroup reads them a tile at a time.

layout(local_size_x = 128) in;
layout(binding = 0) readonly buffer Bodies { vec4 bodies[]; };  // position and mass
layout(binding = 1) writeonly buffer Forces { vec4 forces[]; };

shared vec4 tile[gl_WorkGroupSize.x];

void main() {
    vec4 own = bodies[gl_GlobalInvocationID.x];
    vec3 pull = vec3(0.0);
    for (uint first = 0; first < gl_NumWorkGroups.x * gl_WorkGroupSize.x; first += gl_WorkGroupSize.x) {
        tile[gl_LocalInvocationID.x] = bodies[first + gl_LocalInvocationID.x];
        barrier();
        for (uint i = 0; i < gl_WorkGroupSize.x; i++) {
            vec3 towards = tile[i].xyz - own.xyz;
            float nearness = inversesqrt(dot(towards, towards) + 0.01);
            pull += towards * (tile[i].w * nearness * nearness * nearness);
        }
        barrier();
    }
    forces[gl_GlobalInvocationID.x] = vec4(own.w * pull, 0.0);
}

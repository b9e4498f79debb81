struct Placement {
    mat3 linear;
    mat3 cofactors;
    vec3 offset;
    float signed_id;  // Negative if the placement mirrors.
    vec4 base_factor;
    vec3 emissive_factor;
    float metallic_factor;
    float roughness_factor;
};
layout(binding = 1) readonly buffer Placements { Placement placements[]; };
// Not firstInstance, which would also move the one value that an absent attribute has.
layout(push_constant) uniform Batch { int first_placement; };

// Whether the draw holds many meshes, so that each vertex says which placement is its own.
layout(constant_id = 7) const bool joined = false;

#version 450
// Each instance of a unit sphere is one of `balls`, with a material of its own.

layout(binding = 0) uniform Placement {
    mat4 view_projection;
    vec4 balls[4];  // centre and radius
};
layout(location = 0) in vec3 position;
layout(location = 0) out vec3 v_position;
layout(location = 1) out vec3 v_normal;
layout(location = 2) flat out int v_material;

const int FIRST_MATERIAL = 2;

void main() {
    v_position = balls[gl_InstanceIndex].xyz + balls[gl_InstanceIndex].w * position;
    v_normal = position;
    v_material = FIRST_MATERIAL + gl_InstanceIndex;
    gl_Position = view_projection * vec4(v_position, 1.0);
}

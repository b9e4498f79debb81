#version 450
// Instances of a mesh stand in a ring: each is turned `turn` degrees about y from the one before.

layout(binding = 0) uniform Placement {
    mat4 view_projection;
    mat4 model;
    mat3 normal_matrix;
    float turn;
};
layout(location = 0) in vec3 position;
layout(location = 1) in vec3 normal;
layout(location = 0) out vec3 v_position;
layout(location = 1) out vec3 v_normal;
layout(location = 2) flat out int v_material;

layout(constant_id = 0) const int MATERIAL = 0;

void main() {
    float angle = radians(turn * float(gl_InstanceIndex)), c = cos(angle), s = sin(angle);
    mat3 rotation = mat3(c, 0.0, -s, 0.0, 1.0, 0.0, s, 0.0, c);
    v_position = rotation * (model * vec4(position, 1.0)).xyz;
    v_normal = rotation * (normal_matrix * normal);
    v_material = MATERIAL;
    gl_Position = view_projection * vec4(v_position, 1.0);
}

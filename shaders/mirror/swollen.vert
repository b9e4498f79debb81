#version 450
// A mesh, pushed out along its normals.

layout(binding = 0) uniform Placement {
    mat4 model_view_projection;
    float swelling;
};
layout(location = 0) in vec3 position;
layout(location = 1) in vec3 normal;

void main() {
    gl_Position = model_view_projection * vec4(position + swelling * normal, 1.0);
}

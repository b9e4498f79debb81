#version 450

layout(binding = 0) uniform Eye {
    mat4 inverse_view_projection;
    vec3 camera_position;
};
layout(binding = 2) uniform samplerCube sky;
layout(location = 0) in vec2 v_uv;
layout(location = 0) out vec4 result;

void main() {
    vec4 far = inverse_view_projection * vec4(2.0 * v_uv - 1.0, 1.0, 1.0);
    result = texture(sky, far.xyz / far.w - camera_position);
}

#version 450

layout(binding = 1) uniform Lighting {
    vec3 camera_position;
    vec3 light_direction;
};
layout(location = 0) in vec3 g_position;
layout(location = 1) flat in vec3 g_normal;
layout(location = 2) in vec3 g_albedo;
layout(location = 0) out vec4 result;

void main() {
    vec3 normal = gl_FrontFacing ? g_normal : -g_normal;
    vec3 to_light = normalize(light_direction);
    vec3 halfway = normalize(to_light + normalize(camera_position - g_position));
    float diffuse = max(dot(normal, to_light), 0.0) * (gl_FrontFacing ? 1.0 : 0.35);
    float highlight = pow(max(dot(normal, halfway), 0.0), 40.0) * float(gl_FrontFacing);
    result = vec4(g_albedo * (0.2 + 0.08 * normal.y + 0.8 * diffuse) + 0.3 * highlight, 1.0);
}

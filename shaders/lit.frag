#version 450
// A sun with a Blinn-Phong highlight, light from the sky, and a cool rim.

layout(binding = 1) uniform Lighting {
    vec3 camera_position;
    vec3 light_direction;
    vec3 albedo;
};
layout(location = 0) in vec3 v_position;
layout(location = 1) in vec3 v_normal;
layout(location = 0) out vec4 result;

void main() {
    vec3 normal = normalize(v_normal);
    vec3 to_eye = normalize(camera_position - v_position);
    vec3 to_light = normalize(light_direction);
    float diffuse = max(dot(normal, to_light), 0.0);
    float highlight = pow(max(dot(normal, normalize(to_light + to_eye)), 0.0), 60.0);
    float rim = pow(clamp(1.0 - dot(normal, to_eye), 0.0, 1.0), 3.0);
    vec3 color = albedo * (0.1 + 0.06 * normal.y + 0.85 * diffuse);
    result = vec4(color + 0.6 * highlight + rim * vec3(0.1, 0.15, 0.25), 1.0);
}

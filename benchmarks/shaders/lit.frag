#version 450
// Three point lights with Blinn-Phong highlights.

layout(binding = 0) uniform Frame { mat4 view_projection; vec4 eye; vec4 lights[3]; vec4 colors[3]; };
layout(push_constant) uniform Object { mat4 model; vec4 albedo; };
layout(location = 0) in vec3 world_position;
layout(location = 1) in vec3 world_normal;
layout(location = 0) out vec4 result;

void main() {
    vec3 normal = normalize(world_normal);
    vec3 to_eye = normalize(eye.xyz - world_position);
    vec3 sum = 0.05 * albedo.rgb;
    for (int i = 0; i < 3; i++) {
        vec3 to_light = normalize(lights[i].xyz - world_position);
        float diffuse = max(dot(normal, to_light), 0.0);
        float specular = pow(max(dot(normal, normalize(to_light + to_eye)), 0.0), 32.0);
        sum += colors[i].rgb * (diffuse * albedo.rgb + 0.5 * specular);
    }
    result = vec4(sum, 1.0);
}

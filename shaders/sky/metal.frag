#version 450

layout(binding = 1) uniform Material {
    vec3 camera_position;
    vec3 tint;
};
layout(binding = 2) uniform samplerCube sky;
layout(location = 0) in vec3 v_position;
layout(location = 1) in vec3 v_normal;
layout(location = 0) out vec4 result;

void main() {
    vec3 normal = normalize(v_normal), ray = normalize(v_position - camera_position);
    float grazing = pow(clamp(1.0 + dot(normal, ray), 0.0, 1.0), 5.0);
    result = vec4(mix(tint, vec3(1.0), grazing) * texture(sky, reflect(ray, normal)).rgb, 1.0);
}

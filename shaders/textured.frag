#version 450
// Two textures, multiplied and lit.

layout(push_constant) uniform Lighting { vec3 light_direction; };
layout(binding = 1) uniform sampler2D surface;
layout(binding = 2) uniform sampler2D detail;
layout(location = 1) in vec3 v_normal;
layout(location = 2) in vec2 v_uv;
layout(location = 0) out vec4 result;

void main() {
    float light = 0.3 + 0.7 * max(dot(normalize(v_normal), normalize(light_direction)), 0.0);
    result = vec4(light * texture(surface, v_uv).rgb * texture(detail, v_uv).rgb, 1.0);
}

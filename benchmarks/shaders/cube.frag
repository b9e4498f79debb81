#version 450

layout(set = 0, binding = 0) uniform Look { mat4 view_projection; vec4 tint; };
layout(set = 0, binding = 1) uniform sampler2D picture;
layout(location = 0) in vec2 uv;
layout(location = 1) in vec3 world_normal;
layout(location = 0) out vec4 result;

void main() {
    float light = 0.3 + 0.7 * max(dot(normalize(world_normal), vec3(0.424, 0.566, 0.707)), 0.0);
    result = vec4(light * tint.rgb * texture(picture, uv).rgb, 1.0);
}

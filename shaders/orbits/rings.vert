#version 450
// Rings through each other, as the fibres of the Hopf map lie. An instance is one ring.

layout(binding = 0) uniform Orbits {
    mat4 model_view_projection;
    vec2 resolution;
    float steps;
    float bead;
};
layout(location = 0) out vec3 v_color;

const float TURN = 6.2831853;

void main() {
    float shell = float(gl_InstanceIndex / 16), ring = float(gl_InstanceIndex % 16) / 16.0;
    float tilt = 0.2 + 0.42 * shell, around = TURN * ring;
    float along = TURN * (float(gl_VertexIndex) / steps + 2.0 * ring + 0.1);
    vec2 a = cos(tilt) * vec2(cos(along), sin(along));
    vec2 b = sin(tilt) * vec2(cos(along + around), sin(along + around));
    gl_Position = model_view_projection * vec4(vec3(a.x, b.x, a.y) / (1.0 - b.y), 1.0);
    gl_PointSize = bead * resolution.y / gl_Position.w;
    vec3 hue = 0.62 + 0.38 * cos(TURN * (0.45 * shell + 0.1 * cos(around) + vec3(0.0, 0.33, 0.62)));
    v_color = hue * clamp(2.0 - 0.19 * gl_Position.w, 0.2, 1.0);
}

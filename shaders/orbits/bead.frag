#version 450
// A point as a glowing ball.

layout(location = 0) in vec3 v_color;
layout(location = 0) out vec4 result;

void main() {
    float radius = 2.0 * length(gl_PointCoord - 0.5);
    vec3 color = mix(vec3(1.0), v_color, smoothstep(0.0, 0.7, radius));
    result = vec4(color, 1.0 - smoothstep(0.55, 1.0, radius));
}

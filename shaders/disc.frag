#version 450
// A disc with an edge about a pixel wide, in premultiplied alpha.

layout(location = 0) in vec2 v_corner;
layout(location = 1) flat in vec4 v_color;
layout(location = 0) out vec4 result;

void main() {
    float coverage = min((1.0 - length(v_corner)) / fwidth(v_corner.x), 1.0);
    if (coverage <= 0.0) discard;
    result = vec4(v_color.rgb, 1.0) * v_color.a * coverage;
}

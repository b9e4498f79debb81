#version 450
// Puts the background behind the model, and gives straight alpha, as PNG has.
#extension GL_GOOGLE_include_directive : require
#include "frame.glsl"

layout(binding = 1) uniform sampler2D premultiplied;

layout(location = 0) out vec4 color;

void main() {
    vec4 model = texelFetch(premultiplied, ivec2(gl_FragCoord.xy), 0);
    vec4 both = model + (1 - model.a) * background_alpha * vec4(background, 1);
    color = vec4(both.a > 0 ? both.rgb / both.a : background, both.a);
}

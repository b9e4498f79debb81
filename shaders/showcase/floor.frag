#version 450
// Polished marble. An earlier pass drew `reflection` from the camera's mirror image under the floor.

#include "world.glsl"

layout(binding = 4) uniform Mirror { mat4 mirror_matrix; };
layout(binding = 5) uniform sampler2D reflection;
layout(location = 0) in vec3 v_position;
layout(location = 0) out vec4 result;

void main() {
    vec2 place = floor_place(v_position);
    // Blurring by distance, not by derivatives, gives the same edges on every implementation.
    float range = distance(v_position, camera_position);
    float square = checker(place, vec2(0.002 + 0.00012 * range * range));
    float vein = veins(0.11 * v_position.xz);
    vec3 color = floor_color(square) * mix(0.6 + 1.2 * vein, 1.15 - 0.6 * vein, square);

    vec4 clip = mirror_matrix * vec4(v_position, 1.0);
    vec3 mirrored = texture(reflection, 0.5 * clip.xy / clip.w + 0.5).rgb;
    Material marble = Material(color, vec3(0.06), 0.25);
    result = vec4(shade(v_position, vec3(0.0, 1.0, 0.0), marble, mirrored), 1.0);
}

// Writes values from a buffer, which has two for each pixel.

layout(binding = 0) readonly buffer First { FIRST first_values[]; };
layout(binding = 1) readonly buffer Second { SECOND second_values[]; };
layout(location = 0) out FIRST first;
layout(location = 1 - DUAL, index = DUAL) out SECOND second;

void main() {
    int pixel = int(gl_FragCoord.y) * SIDE + int(gl_FragCoord.x);
    first = first_values[pixel];
    second = second_values[pixel];
}

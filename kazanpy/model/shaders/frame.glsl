// What changes from one picture to the next. Positions are offsets from the eye along the world's
// axes, scaled to suit the model, so floats serve at any size and any distance from the origin.
layout(binding = 0) uniform Frame {
    mat4 projection;
    vec3 backward;  // The camera's z axis.
    float orthographic;
    vec3 up;
    float point_size;
    vec3 ambient;
    float lit;
    vec3 background;
    float background_alpha;
    float light_count;
    vec4 lights[16];  // For each, the direction to it and then its colour.
};

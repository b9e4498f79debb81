#version 450
// Each triangle becomes a pyramid, and those to the right fly off. An invocation makes one side.

layout(triangles, invocations = 3) in;
layout(triangle_strip, max_vertices = 3) out;
layout(binding = 0) uniform Eye { mat4 view_projection; };
layout(location = 0) in vec3 v_position[];
layout(location = 0) out vec3 g_position;
layout(location = 1) flat out vec3 g_normal;
layout(location = 2) out vec3 g_albedo;

void main() {
    vec3 centre = (v_position[0] + v_position[1] + v_position[2]) / 3.0;
    vec3 outward = cross(v_position[1] - v_position[0], v_position[2] - v_position[0]);
    float size = sqrt(length(outward));
    outward = normalize(outward);

    uint bits = uint(gl_PrimitiveIDIn) * 0x9E3779B1u;
    float chance = float((bits ^ bits >> 15) * 0x7FEB352Du >> 24) / 255.0;
    float flight = smoothstep(-0.5, 1.4, centre.x);
    vec3 base = centre + flight * flight * chance * (0.55 * outward + vec3(0.9, 0.15, 0.0));
    float shrink = 1.0 - 0.4 * flight;

    vec3 corners[3] = vec3[](
        base + shrink * (v_position[gl_InvocationID] - centre),
        base + shrink * (v_position[(gl_InvocationID + 1) % 3] - centre),
        base + size * (0.25 + 0.8 * flight) * outward
    );
    vec3 normal = normalize(cross(corners[1] - corners[0], corners[2] - corners[0]));
    vec3 albedo = mix(vec3(0.1, 0.55, 0.8), vec3(1.0, 0.42, 0.15), flight);
    for (int corner = 0; corner < 3; corner++) {
        g_position = corners[corner];
        g_normal = normal;
        g_albedo = corner == 2 ? albedo + vec3(0.25, 0.3, 0.15) : albedo;
        gl_Position = view_projection * vec4(corners[corner], 1.0);
        EmitVertex();
    }
}

#version 450
#extension GL_EXT_multiview : require
#extension GL_GOOGLE_include_directive : require
#include "../terrain/land.glsl"
// A sunset over hills and a sea. Each view is one face of the cube.

layout(location = 0) in vec2 v_uv;
layout(location = 0) out vec4 result;

const vec3 LOW_SUN = vec3(-0.436, 0.14, -0.889);

float billows(vec2 point) {
    return 0.55 * noise(point) + 0.3 * noise(2.1 * point) + 0.15 * noise(4.7 * point);
}

vec3 above(vec3 ray) {
    float sunward = 0.5 + 0.5 * dot(ray, LOW_SUN);
    vec3 horizon = mix(vec3(0.72, 0.48, 0.58), vec3(1.0, 0.62, 0.3), sunward * sunward);
    vec3 color = mix(horizon, vec3(0.13, 0.25, 0.55), smoothstep(-0.1, 0.55, ray.y));
    color += pow(sunward, 40.0) * vec3(0.25, 0.2, 0.1) + smoothstep(0.9988, 0.9998, sunward);
    float cloud = smoothstep(0.48, 0.8, billows(vec2(1.0, 1.8) * ray.xz / (ray.y + 0.12) + 9.0));
    color = mix(color, vec3(1.0, 0.76, 0.66), 0.8 * cloud * smoothstep(0.03, 0.2, ray.y));
    float ridge = 0.2 * billows(4.0 * ray.xz + 5.0) - 0.05;
    return mix(vec3(0.22, 0.17, 0.3), color, smoothstep(-0.008, 0.008, ray.y - ridge));
}

void main() {
    vec2 p = 2.0 * v_uv - 1.0;
    vec3 rays[6] = vec3[](
        vec3(1.0, -p.y, -p.x), vec3(-1.0, -p.y, p.x),
        vec3(p.x, 1.0, p.y), vec3(p.x, -1.0, -p.y),
        vec3(p.x, -p.y, 1.0), vec3(-p.x, -p.y, -1.0)
    );
    vec3 ray = normalize(rays[gl_ViewIndex]);
    vec3 color = above(vec3(ray.x, abs(ray.y), ray.z));
    vec3 sea = mix(0.8 * color, vec3(0.04, 0.1, 0.2), smoothstep(0.0, 0.7, -ray.y));
    result = vec4(mix(sea, color, smoothstep(-0.01, 0.01, ray.y)), 1.0);
}

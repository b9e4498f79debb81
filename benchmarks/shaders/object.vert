#version 450
// With SHADOW, the object is seen from the sun.

layout(set = 0, binding = 0) uniform Frame { mat4 view_projection, sun_projection; vec4 eye, sun; };
layout(set = 1, binding = 0) uniform Object { mat4 model; vec4 tint; };
layout(location = 0) in vec3 position;
layout(location = 1) in vec3 normal;
layout(location = 2) in vec3 tangent;
layout(location = 3) in vec2 coordinates;
layout(location = 0) out vec2 uv;
#ifndef SHADOW
layout(location = 1) out vec3 world_position;
layout(location = 2) out vec3 world_normal;
layout(location = 3) out vec3 world_tangent;
layout(location = 4) out vec3 from_sun;
#endif

void main() {
    vec4 world = model * vec4(position, 1.0);
    uv = coordinates;
#ifdef SHADOW
    gl_Position = sun_projection * world;
#else
    world_position = world.xyz;
    world_normal = mat3(model) * normal;
    world_tangent = mat3(model) * tangent;
    from_sun = (sun_projection * world).xyz;
    gl_Position = view_projection * world;
#endif
}

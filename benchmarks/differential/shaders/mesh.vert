#extension GL_EXT_multiview : require
#extension GL_ARB_shader_viewport_layer_array : require
// Positions come in clip space. Instances and views move by whole pixels.

layout(push_constant) uniform Push { vec2 shift; vec2 pixel; };
layout(location = 0) in vec4 position;
layout(location = 1) in vec4 color;
layout(location = 2) in vec4 extra;
layout(location = 0) out vec4 varied;
layout(location = 1) out vec4 constant;

void main() {
    vec2 moved = shift + vec2(gl_InstanceIndex, 0);
#if VIEWS
    moved.y += gl_ViewIndex;
#endif
    gl_Position = position + vec4(moved * pixel * position.w, 0, 0);
    gl_PointSize = extra.x;
    varied = color;
    constant = vec4(color.w, gl_VertexIndex % 256, gl_InstanceIndex + 4 * DRAW, extra.w);
#if DISTANCES
    gl_ClipDistance[0] = extra.y;
    gl_CullDistance[0] = extra.z;
#endif
#if ROUTED
    gl_Layer = gl_InstanceIndex % 2;
    gl_ViewportIndex = gl_InstanceIndex / 2 % 2;
#endif
}

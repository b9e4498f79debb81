layout(location = 0) in vec4 varied;
layout(location = 0) out vec4 color;

void main() { color = vec4(varied.xy, varied.z + 4 * int(gl_FrontFacing), varied.w); }

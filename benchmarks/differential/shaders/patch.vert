layout(location = 0) in vec4 given;
layout(location = 0) out vec4 control;

void main() { control = given; }

layout(location = 0) flat in TYPE value;
layout(location = 0) out TYPE result;

void main() { result = value; }

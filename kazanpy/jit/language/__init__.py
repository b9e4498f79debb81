"""What kernels are written in: memory, control flow, operations and maths on lane values."""

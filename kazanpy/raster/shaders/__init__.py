"""How a fixed-function kernel runs a shader, and hands it its variables."""

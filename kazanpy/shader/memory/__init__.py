"""What a pointer can point into: cells, address spaces and constant tables."""

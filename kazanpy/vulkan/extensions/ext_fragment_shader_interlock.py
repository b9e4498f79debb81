"""Critical sections. One thread shades a tile, and takes a pixel's fragments one after another."""

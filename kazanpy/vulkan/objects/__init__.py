"""The objects that a program makes on a device, and the commands that make and use them."""

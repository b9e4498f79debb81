"""The instructions that work on images."""

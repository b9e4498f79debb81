"""The formats, and how texels are packed in each."""

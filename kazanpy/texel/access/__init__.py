"""Single texels of one mip level, by integer coordinates."""

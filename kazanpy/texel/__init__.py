"""Texel formats, addressing and filtering. It knows nothing of SPIR-V.

`encoding` describes each format by its channels, from which texels are packed in native code and in
numpy. Compressed blocks are only ever decoded.

Native code is specialised on a `ViewState` and a `SamplerState`, each of which packs into a number.
It finds sizes, addresses, biases and the like in records. `descriptors` declares all of these.
`access` reads and writes single texels, and `sampling` filters them; whatever the coordinates hold,
every load stays inside the image. `routines` offers both to shaders.
"""

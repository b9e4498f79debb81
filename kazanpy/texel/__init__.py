"""Texel formats, addressing and filtering. It knows nothing of SPIR-V.

`formats` describes each format by its channels, from which `codec` packs texels in native code and
`host` does the same in numpy. Compressed `blocks` are only ever decoded.

Native code is specialised on a `ViewState` and a `SamplerState`, each of which `words` packs into a
number. It finds sizes, addresses, biases and the like in the records that `descriptor` and
`samplers` declare. `sample` filters and `fetch` reads single texels; whatever their coordinates
hold, every load stays inside the image. `storage` is for texels that shaders write. `routines`
offers all of these to shaders.
"""

"""Texel formats, addressing and filtering. It knows nothing of SPIR-V.

`formats` describes each format by its channels, from which `codec` packs texels in native code and
`host` does the same in numpy. Compressed `blocks` are only ever decoded.

Native code is specialised on a `ViewState` and a `Sampler`, and finds sizes and addresses in the
record that `descriptor` declares. `sample` filters and `fetch` reads single texels; whatever their
coordinates hold, every load stays inside the image. `storage` is for texels that shaders write.
"""

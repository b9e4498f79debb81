"""Wavefront MTL, as near as the metallic-roughness material comes to it."""

import math
import re
import warnings
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kazanpy.api.arguments import about, brief
from kazanpy.api.image import Image
from kazanpy.api.space import dot
from kazanpy.api.texture import Texture
from kazanpy.errors import SceneError
from kazanpy.model.parts import CLAY, Map, Material, fractions
from kazanpy.model.references import decode_pixels, find, open_image, read_file
from kazanpy.model.spelling import readings, with_standard_numbers, without_comment
from kazanpy.text import decode_text

_MAPS = {"map_kd": ("base", True), "map_ke": ("emissive", True), "norm": ("normal", False)}
_LUMINANCE = (0.2126, 0.7152, 0.0722)
_OPTION = re.compile(
    r"-([ost]|mm)((?:\s+[-+]?[\d.]+(?:e[-+]?\d+)?(?=\s)){1,3})\s+"
    r"|-(blend[uv]|bm|boost|cc|clamp|imfchan|texres|type|colorspace)\s+(\S+)\s+",
    re.IGNORECASE,
)


_Entry = dict[str, str]


class Library:
    """The materials that an OBJ file can name. Only those that it uses are read, and once."""

    def __init__(self, obj: Path) -> None:
        self._obj = obj
        self._entries: dict[str, tuple[Path, _Entry]] = {}
        self._complete: bool | None = None
        self._images, self._textures = cache(open_image), cache(Texture)
        self._opacities = cache(_open_opacity)
        self.add, self.material = cache(self._add), cache(self._material)

    def _add(self, references: str) -> None:
        """They are one name that has spaces in it, or else several names."""
        folder = self._obj.parent
        for reading in readings(references):
            whole = find(folder, reading)
            paths = [whole] if whole else [find(folder, each) for each in reading.split()]
            if all(paths):
                break
        else:
            # Many files are passed around without theirs, so this is not an error.
            self._warn(f"the material file `{without_comment(references)}` is missing")
        self._complete = self._complete is not False and all(paths)
        for path in filter(None, paths):
            entry: _Entry = {}
            for line in with_standard_numbers(decode_text(read_file(path))).split("\n"):
                keyword, rest = [*line.strip().split(None, 1), "", ""][:2]
                if keyword.lower() == "newmtl":
                    self._entries[rest] = path, (entry := {})
                    self._entries.setdefault(without_comment(rest), (path, entry))
                else:
                    entry[keyword.lower()] = rest

    def _material(self, name: str, has_uv: bool) -> Material | None:
        if not (found := self._entries.get(name) or self._entries.get(without_comment(name))):
            if self._complete and name.strip("()").lower() not in ("", "null", "none", "default"):
                self._warn(f"no material file defines `{name}`")
            return None
        path, entry = found
        with about(f"{path.name}: material `{name}`"):
            maps = {}
            for keyword, (slot, srgb) in _MAPS.items():
                if has_uv and (reference := _reference(path.parent, entry, keyword)):
                    image = self._images(path.parent, reference.file, srgb)
                    maps[slot] = self._map(image, reference.options)
            material = _material(entry, maps)
            return self._with_opacity(material, path, entry) if has_uv else material

    def _with_opacity(self, material: Material, path: Path, entry: _Entry) -> Material:
        if not (reference := _reference(path.parent, entry, "map_d")):
            return material
        base, file = _reference(path.parent, entry, "map_kd"), find(path.parent, reference.file)
        if not file:
            warnings.warn(f"{path}: the opacity map `{reference.file}` is missing", stacklevel=2)
        if not file or (base and find(path.parent, base.file) == file):
            return material  # The alpha of `map_Kd` cuts the holes.
        image, is_gradual = self._opacities(file, reference.options.get("imfchan", "").lower())
        return replace(
            material,
            maps=material.maps | {"opacity": self._map(image, reference.options)},
            alpha_mode="blend" if is_gradual else material.alpha_mode,
        )

    def _warn(self, fault: str) -> None:
        warnings.warn(f"{self._obj}: {fault}, so what uses it is drawn in grey", stacklevel=2)

    def _map(self, image: Image, options: _Entry) -> Map:
        across, down = [*_numbers(options, "s", 1), 1][:2]
        u, v = [*_numbers(options, "o", 0), 0][:2]
        mode = "clamp_to_edge" if options.get("clamp") == "on" else "repeat"
        texture = self._textures(image, address_mode=mode)
        return Map(texture, 0, ((across, 0, u), (0, down, 1 - down - v)))  # OBJ's v runs upwards.


class _Reference(NamedTuple):
    file: str
    options: _Entry


def _reference(folder: Path, entry: _Entry, keyword: str) -> _Reference | None:
    text, options = entry.get(keyword, ""), {}
    while match := _OPTION.match(text):
        options[(match[1] or match[3]).lower()] = match[2] or match[4]
        text = text[match.end() :]
    if not (name := without_comment(f" {text}").strip('"')):
        return None
    return _Reference(next((each for each in readings(text) if find(folder, each)), name), options)


def _open_opacity(path: Path, channel: str) -> tuple[Image, bool]:
    """One channel of a picture; and whether it is translucent in parts, and not a mere cut-out."""
    pixels = fractions(decode_pixels(path.name, read_file(path)))
    rgba: NDArray[Any] = np.ones((*pixels.shape[:2], 4), np.float32)
    rgba[..., : 3 if pixels.ndim == 2 else pixels.shape[2]] = np.atleast_3d(pixels)
    if channel in ("r", "g", "b", "m"):
        opacity = rgba[..., "rgbm".index(channel)]
    elif channel != "l" and (rgba[..., 3] < 1).any():
        opacity = rgba[..., 3]
    else:
        opacity = dot(rgba[..., :3], np.array(_LUMINANCE))
    is_gradual = ((opacity > 0.1) & (opacity < 0.9)).mean() > 0.1
    return Image.from_array(opacity[..., None], format="R16_UNORM"), bool(is_gradual)


def _numbers(entry: _Entry, keyword: str, default: float) -> list[float]:
    if keyword not in entry:
        return [default]
    words = [
        word for word in entry[keyword].partition("#")[0].split() if word not in ("xyz", "-halo")
    ]
    try:
        values = [float(word) for word in words] or [default]
    except ValueError:
        raise SceneError(f"`{keyword}` must be numbers, not {brief(entry[keyword])}") from None
    if all(map(math.isfinite, values)):
        return values
    warnings.warn(
        f"a material's `{keyword}` is {brief(entry[keyword])}, and is unused", stacklevel=2
    )
    return [default]


def _material(entry: _Entry, maps: dict[str, Map]) -> Material:
    def color(keyword: str, slot: str, default: float) -> list[float]:
        # The format multiplies a texture by the colour, but exporters leave black or grey there.
        return [1.0] * 3 if slot in maps else (_numbers(entry, keyword, default) * 3)[:3]

    # Programs disagree on which way `Tr` runs, so 1, which would hide the surface, is opaque too.
    alpha = _numbers(entry, "d", 1 - _numbers(entry, "tr", 0)[0] % 1)[0]
    roughness = CLAY.roughness
    if "ns" in entry:  # Blinn-Phong's exponent is 2 / roughness^4 - 2.
        roughness = math.sqrt(math.sqrt(2 / (max(_numbers(entry, "ns", 0)[0], 0) + 2)))
    material = Material(
        base=(*color("kd", "base", CLAY.base[0]), alpha),
        emissive=tuple(color("ke", "emissive", 0)),
        metallic=_numbers(entry, "pm", 0)[0],
        roughness=_numbers(entry, "pr", roughness)[0],
        maps=maps,
    )
    if alpha < 1:
        return replace(material, alpha_mode="blend")
    return replace(material, alpha_mode="mask") if "map_d" in entry else material

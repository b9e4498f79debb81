"""Wavefront MTL, as near as the metallic-roughness material comes to it."""

import math
import re
import warnings
from dataclasses import replace
from functools import cache
from pathlib import Path

from kazanpy.api.arguments import about, brief
from kazanpy.api.texture import Texture
from kazanpy.errors import SceneError
from kazanpy.model.parts import CLAY, Map, Material
from kazanpy.model.references import find, open_image, read_file
from kazanpy.text import decode_text

_MAPS = {"map_kd": ("base", True), "map_ke": ("emissive", True), "norm": ("normal", False)}
_OPTION = re.compile(
    r"-([ost]|mm)((?:\s+[-+]?[\d.]+(?:e[-+]?\d+)?(?=\s)){1,3})\s+"
    r"|-(blend[uv]|bm|boost|cc|clamp|imfchan|texres|type|colorspace)\s+(\S+)\s+",
    re.IGNORECASE,
)


class Library:
    """The materials that an OBJ file can name. Only those that it uses are read."""

    def __init__(self, obj: Path) -> None:
        self._obj = obj
        self._entries: dict[str, tuple[Path, dict[str, str]]] = {}
        self._images = cache(open_image)
        self._complete: bool | None = None

    def add(self, references: str) -> None:
        """They are one name that has spaces in it, or else several names."""
        folder, references = self._obj.parent, re.split(r"\s#", references)[0].strip('" \t')
        whole = find(folder, references)
        paths = [whole] if whole else [find(folder, each) for each in references.split()]
        self._complete = self._complete is not False and all(paths)
        if not all(paths):
            # Many files are passed around without theirs, so this is not an error.
            self._warn(f"the material file `{references}` is missing")
        for path in filter(None, paths):
            entry: dict[str, str] = {}
            for line in decode_text(read_file(path)).splitlines():
                keyword, rest = [*line.split(None, 1), "", ""][:2]
                if keyword.lower() == "newmtl":
                    self._entries[rest.strip()] = path, (entry := {})
                else:
                    entry[keyword.lower()] = re.split(r"\s#", rest)[0].strip()

    def material(self, name: str, has_uv: bool) -> Material | None:
        if name not in self._entries:
            if self._complete and name.strip("()").lower() not in ("", "null", "none", "default"):
                self._warn(f"no material file defines `{name}`")
            return None
        path, entry = self._entries[name]
        with about(f"{path.name}: material `{name}`"):
            maps = {
                slot: self._map(path.parent, entry[keyword], srgb)
                for keyword, (slot, srgb) in _MAPS.items()
                if entry.get(keyword) and has_uv
            }
            return _material(entry, maps)

    def _warn(self, fault: str) -> None:
        warnings.warn(f"{self._obj}: {fault}, so what uses it is drawn in grey", stacklevel=2)

    def _map(self, folder: Path, text: str, srgb: bool) -> Map:
        options = {}
        while match := _OPTION.match(text):
            options[(match[1] or match[3]).lower()] = match[2] or match[4]
            text = text[match.end() :]
        across, down = [*_numbers(options, "s", 1), 1][:2]
        u, v = [*_numbers(options, "o", 0), 0][:2]
        mode = "clamp_to_edge" if options.get("clamp") == "on" else "repeat"
        texture = Texture(self._images(folder, text.strip('"'), srgb), address_mode=mode)
        return Map(texture, 0, ((across, 0, u), (0, down, 1 - down - v)))  # OBJ's v runs upwards.


def _numbers(entry: dict[str, str], keyword: str, default: float) -> list[float]:
    words = [word for word in entry.get(keyword, "").split() if word not in ("xyz", "-halo")]
    try:
        values = [float(word) for word in words] or [default]
    except ValueError:
        values = [math.nan]
    if not all(map(math.isfinite, values)):
        raise SceneError(f"`{keyword}` must be numbers, not {brief(entry[keyword])}")
    return values


def _material(entry: dict[str, str], maps: dict[str, Map]) -> Material:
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

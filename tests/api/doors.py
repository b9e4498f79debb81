"""Renders one description through Python, or through a scene file."""

import inspect
import json

import numpy as np

import kazanpy as kz

VERTEX = """layout(location = 0) in vec3 position;
void main() { gl_Position = vec4(position, 1); gl_PointSize = 1; }"""
OUTPUT = "layout(location = 0) out vec4 color;\n"
WHITE = OUTPUT + "void main() { color = vec4(1); }"
SCREEN = [[-1, -1, 0.5], [-1, 3, 0.5], [3, -1, 0.5]]
SIZE = [8, 8]

_PIPELINE_KEYS = set(inspect.signature(kz.Pipeline).parameters)


def at(*places, z=0.5):
    """Clip coordinates, from pixels of the 8x8 picture."""
    return [[x / 4 - 1, y / 4 - 1, z] for x, y in places]


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(toml, value))}]"
    return json.dumps(value)


class Doors:
    """A draw is a dict of a scene's keys, with GLSL under the suffixes of its stages."""

    def __init__(self, folder):
        self._folder, self._sources = folder, {}

    def shader(self, suffix, source):
        name = self._sources.setdefault(source, f"shader{len(self._sources)}.{suffix}")
        (self._folder / name).write_text(f"#version 460\n{source}")
        return name

    def draw(self, vert=VERTEX, frag=WHITE, position=SCREEN, indices=None, **keys):
        sources = {"vert": vert, "frag": frag}
        sources |= {stage: keys.pop(stage) for stage in ("tesc", "tese", "geom") if stage in keys}
        mesh = {"attributes": {"position": position}} | keys.pop("mesh", {})
        mesh |= {} if indices is None else {"indices": indices}
        return {"shaders": [self.shader(*each) for each in sources.items()], "mesh": mesh} | keys

    def python_draw(self, **options):
        keys = self.draw(**options)
        shaders, mesh = [self._folder / name for name in keys.pop("shaders")], keys.pop("mesh")
        state = {key: keys.pop(key) for key in _PIPELINE_KEYS & set(keys)}
        if "indices" in mesh:
            keys["indices"] = np.array(mesh["indices"]).astype(mesh.get("index_type", int))
        attributes = mesh["attributes"] | keys.pop("attributes", {})
        return kz.Draw(kz.Pipeline(*shaders, **state), attributes, **keys)

    def python(self, *draws, **options):
        made = [self.python_draw(**each) for each in draws]
        return np.asarray(kz.render(made, size=SIZE, **options))

    def scene(self, *draws, **options):
        return self.file(draws=[self.draw(**each) for each in draws], **options)

    def file(self, **keys):
        keys = {"version": 1, "size": SIZE} | keys
        path = self._folder / "scene.toml"
        path.write_text("\n".join(f"{key} = {toml(value)}" for key, value in keys.items()))
        return np.asarray(kz.load_scene(path).render())

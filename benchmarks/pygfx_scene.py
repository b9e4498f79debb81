"""A pygfx program, on whichever Vulkan driver there is. It knows nothing of kazanpy.

Usage: python pygfx_scene.py WIDTH HEIGHT PICTURE.npy

It warms up, saves its picture and prints the name of its device. Then, for each line of input, it
draws a frame and prints the seconds that this took.
"""

import sys
from importlib import import_module
from time import perf_counter
from typing import Any

import numpy as np

WARM_UP_FRAMES = 2


def _scene(gfx: Any) -> Any:
    """48 textured meshes on a textured floor, under two lights."""
    random = np.random.default_rng(8)

    def texture() -> Any:
        octaves = [
            random.random((256 // n, 256 // n, 1)).repeat(n, 0).repeat(n, 1) for n in (2, 32)
        ]
        texels = (0.4 + 0.3 * sum(octaves)) * random.uniform(90, 255, 4)
        texels[..., 3] = 255
        return gfx.Texture(texels.astype(np.uint8), dim=2, generate_mipmaps=True)

    shapes = [
        gfx.torus_knot_geometry(0.6, 0.18, 96, 12),
        gfx.sphere_geometry(0.8, 32, 16),
        gfx.box_geometry(1.1, 1.1, 1.1),
    ]
    kinds = gfx.MeshPhongMaterial, gfx.MeshStandardMaterial
    materials = [kinds[index % 2](map=texture()) for index in range(8)]
    floor = gfx.Mesh(gfx.plane_geometry(24, 18), gfx.MeshPhongMaterial(map=texture()))
    floor.local.euler_x, floor.local.y = -np.pi / 2, -1
    sun, lamp = gfx.DirectionalLight(intensity=2.5), gfx.PointLight("#fc9", intensity=1.5)
    sun.local.position, lamp.local.position = (4, 8, 6), (-6, 4, 3)
    scene = gfx.Scene().add(gfx.Background.from_color("#123"), floor, sun, lamp, gfx.AmbientLight())
    for index, (row, column) in enumerate(np.ndindex(6, 8)):
        mesh = gfx.Mesh(shapes[index % 3], materials[(index + row) % 8])
        mesh.local.position = 2.1 * (column - 3.5), 0, 2.1 * (row - 2.5)
        mesh.local.euler = random.uniform(-1, 1, 3)
        scene.add(mesh)
    return scene


def main(width: int, height: int, picture: str) -> None:
    gfx = import_module("pygfx")
    canvas = import_module("rendercanvas.offscreen").RenderCanvas(size=(width, height))
    renderer = gfx.WgpuRenderer(canvas, pixel_ratio=1)  # It would draw four times the pixels.
    scene, camera = _scene(gfx), gfx.PerspectiveCamera(50, width / height)
    camera.local.position = 0, 8, 11
    camera.show_pos((0, 0, 1))
    canvas.request_draw(lambda: renderer.render(scene, camera))
    for _ in range(WARM_UP_FRAMES):
        np.save(picture, canvas.draw())
    print(renderer.device.adapter.info["device"], flush=True)
    for _ in sys.stdin:
        start = perf_counter()
        canvas.draw()
        print(perf_counter() - start, flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3])

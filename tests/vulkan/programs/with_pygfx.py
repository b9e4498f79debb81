"""Draws scenes with pygfx on whichever Vulkan driver there is, into an .npz file."""

import sys

import numpy as np
import pygfx as gfx
from rendercanvas.offscreen import RenderCanvas


def mesh():
    texels = np.full((16, 16, 4), 255, np.uint8)
    texels[np.indices((16, 16)).sum(0) % 2 == 1, :3] = 220, 70, 30
    material = gfx.MeshPhongMaterial(map=gfx.Texture(texels, dim=2))
    knot = gfx.Mesh(gfx.torus_knot_geometry(0.8, 0.25, 96, 16), material)
    floor = gfx.Mesh(gfx.plane_geometry(3.2, 2.8), gfx.MeshPhongMaterial(color="#68a"))
    floor.local.z = -0.8
    light = gfx.DirectionalLight(intensity=2.5)
    light.local.position = 2, 3, 5
    light.shadow.camera.width = light.shadow.camera.height = 6
    light.cast_shadow = knot.cast_shadow = floor.receive_shadow = True
    return knot, floor, light, gfx.AmbientLight(intensity=0.4)


def spiral(count):
    turn = np.linspace(0.1, 1, count, dtype=np.float32)
    x, y = 1.5 * turn * np.cos(16 * turn), 1.3 * turn * np.sin(16 * turn)
    colors = np.stack([turn, 1 - turn, 0.5 + 0 * turn, 1 + 0 * turn], 1)
    return {"positions": np.stack([x, y, 0 * turn], 1), "colors": colors}


def lines():
    material = gfx.LineMaterial(thickness=7, color_mode="vertex", aa=True)
    return [gfx.Line(gfx.Geometry(**spiral(40)), material)]


def points():
    geometry = gfx.Geometry(**spiral(60), sizes=np.linspace(4, 22, 60, dtype=np.float32))
    material = gfx.PointsMaterial(color_mode="vertex", size_mode="vertex", aa=True)
    return [gfx.Points(geometry, material)]


def text():
    material = gfx.TextMaterial(color="#fd6", outline_color="#25c", outline_thickness=0.1, aa=True)
    return [gfx.Text(text="Vulkan\nin Python", font_size=0.8, material=material)]


def volume():
    z, y, x = np.mgrid[-1:1:32j, -1:1:32j, -1:1:32j]
    ring = np.exp(-20 * ((np.hypot(x, y) - 0.6) ** 2 + z**2)) * (0.7 + 0.3 * x)
    geometry = gfx.Geometry(grid=gfx.Texture(ring.astype(np.float32), dim=3))
    box = gfx.Volume(geometry, gfx.VolumeMipMaterial(clim=(0, 1), map=gfx.cm.magma))
    box.local.scale, box.local.position = 1 / 16, (-1, -1, -1)
    return [box]


if __name__ == "__main__":
    canvas = RenderCanvas(size=(256, 192))
    renderer = gfx.WgpuRenderer(canvas)
    camera = gfx.PerspectiveCamera(50, 4 / 3)
    camera.local.position = 0.8, 0.6, 4
    camera.show_pos((0, 0, 0))
    pictures = {}
    for make in mesh, lines, points, text, volume:
        scene = gfx.Scene().add(gfx.Background.from_color("#123"), *make())
        renderer.render(scene, camera)
        pictures[make.__name__] = np.array(canvas.draw())
    np.savez(sys.argv[1], adapter=renderer.device.adapter.info["device"], **pictures)

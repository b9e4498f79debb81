"""A scene as seen from further round its turntable."""

import copy
from dataclasses import replace

from kazanpy.errors import SceneError
from kazanpy.scene.assets import Assets, Lens
from kazanpy.scene.frame import Pass


def turned(assets: Assets, passes: list[Pass], degrees: float) -> tuple[Assets, list[Pass]]:
    """The scene's camera orbits its target, or else the last pass's does. Lights' cameras stay, but
    one that mirrors it in the floor goes with it."""
    seeing = [each for each in passes if each.lens]
    if not seeing:
        raise SceneError("it has no camera to turn; add one, or vary its time (--time 0:4) instead")
    main = next((each for each in seeing if "camera" not in each.options), seeing[-1]).lens
    assert main is not None
    moved: dict[Lens | None, Lens] = {
        lens: replace(lens, camera=lens.camera._orbited(-degrees, main.camera))
        for lens in (*assets.cameras.values(), *(each.lens for each in seeing))
        if lens and lens.camera._is_in_line_with(main.camera)
    }
    assets = copy.copy(assets)
    assets.cameras = {name: moved.get(lens, lens) for name, lens in assets.cameras.items()}
    return assets, [each._replace(lens=moved.get(each.lens, each.lens)) for each in passes]

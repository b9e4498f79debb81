"""What can be checked or explained."""

import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeAlias

from kazanpy.api.arguments import brief
from kazanpy.device.listening import Listener, listening
from kazanpy.errors import UsageError

if TYPE_CHECKING:
    from kazanpy.api.draw import Draw
    from kazanpy.scene import Scene

Subject: TypeAlias = "Scene | str | os.PathLike[str] | Draw | Sequence[Draw] | Callable[[], object]"


def run(subject: Subject, listener: Listener) -> object:
    """Gives what the subject does, which is usually an image."""
    from kazanpy.api.draw import Draw
    from kazanpy.api.passes import render
    from kazanpy.scene import Scene, load_scene

    with listening(listener):
        if isinstance(subject, str | os.PathLike):
            return load_scene(subject).render()
        if isinstance(subject, Scene):
            return subject.render()
        if isinstance(subject, Draw | list | tuple):
            return render(subject)
        if callable(subject):
            return subject()
    raise UsageError(
        f"expected a scene, its path, draws, or a function that renders, not {brief(subject)}"
    )

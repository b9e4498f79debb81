"""The current values of a shader's variables, with a journal to go back by."""

from kazanpy.shader.values import Data

Key = int
"""The id of a variable or of a phi. Shaders do not recurse, so an id has one instance at a time."""

HOST_KEYS = 1 << 33
"""From here up, keys belong to the kernel round the shader. No id is as large."""


class Cells:
    def __init__(self) -> None:
        self._values: dict[Key, Data] = {}
        self._journal: list[tuple[Key, Data]] = []

    def __getitem__(self, key: Key) -> Data:
        """None if the cell holds nothing that matters."""
        return self._values.get(key)

    def __setitem__(self, key: Key, value: Data) -> None:
        # Even a write that changes nothing is noted: a loop's next turn may write something else.
        self._journal.append((key, self._values.get(key)))
        self._values[key] = value

    def checkpoint(self) -> int:
        return len(self._journal)

    def changes_since(self, checkpoint: int) -> dict[Key, Data]:
        return {key: self._values[key] for key, _ in self._journal[checkpoint:]}

    def restore(self, checkpoint: int) -> None:
        while len(self._journal) > checkpoint:
            key, old = self._journal.pop()
            self._values[key] = old

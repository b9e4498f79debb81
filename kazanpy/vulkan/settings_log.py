"""A command buffer's dynamic state, apart from what its log holds itself."""

from collections.abc import Hashable, Sequence

from kazanpy.vulkan.command_log import CommandLog, Slot
from kazanpy.vulkan.pipeline_state import Settings


class SettingsLog:
    """Numbers each distinct table of settings. The log gets the number whenever it changes."""

    def __init__(self, log: CommandLog) -> None:
        self.tables: list[Settings] = [{}]
        self._log, self._current = log, 0
        self._numbers: dict[Hashable, int] = {}
        self._steps: dict[Hashable, int] = {}
        """Where a change has led from a table before."""

    def set(self, name: str, value: Hashable) -> None:
        self._change(name, value, value)

    def set_elements(self, name: str, first: int, values: Sequence[Hashable]) -> None:
        elements = self.tables[self._current].get(name, {}) | dict(enumerate(values, first))
        self._change(name, elements, _frozen(elements))

    def _change(self, name: str, value: object, frozen: Hashable) -> None:
        step = self._current, name, frozen
        if (number := self._steps.get(step)) is None:
            table = self.tables[self._current] | {name: value}
            number = self._steps[step] = self._numbers.setdefault(_frozen(table), len(self.tables))
            if number == len(self.tables):
                self.tables.append(table)
        if number != self._current:
            self._current = number
            self._log.change(Slot.SETTINGS, number)


def _frozen(value: object) -> Hashable:
    if isinstance(value, dict):
        return frozenset((key, _frozen(each)) for key, each in value.items())
    return value

"""Private data. It is here since descriptor sets, which have no Python object, can have some."""

from kazanpy.device.resources.sets import NUMBER_BITS, SLOT_BITS
from kazanpy.vulkan.abi.entry import command
from kazanpy.vulkan.abi.handles import OBJECTS, Object
from kazanpy.vulkan.abi.structs import Struct
from kazanpy.vulkan.descriptors.pools import serial_of
from kazanpy.vulkan.registry import vk


class Slot(Object):
    def __init__(self) -> None:
        self.of_sets: dict[int, tuple[int, int]] = {}
        """By their places, which later sets take over: a serial number, and the data."""


def _place(set: int) -> int:
    return set % (1 << SLOT_BITS + NUMBER_BITS)


@command
def create_private_data_slot(device: object, info: Struct) -> Slot:
    return Slot()


@command
def set_private_data(device: object, type: int, handle: int, slot: Slot, data: int) -> None:
    if type == vk.OBJECT_TYPE_DESCRIPTOR_SET:
        slot.of_sets[_place(handle)] = serial_of(handle), data
    else:
        OBJECTS[handle].private_data = {**OBJECTS[handle].private_data, slot: data}


@command
def get_private_data(device: object, type: int, handle: int, slot: Slot) -> int:
    if type == vk.OBJECT_TYPE_DESCRIPTOR_SET:
        serial, data = slot.of_sets.get(_place(handle), (0, 0))
        return data if serial == serial_of(handle) else 0
    return int(OBJECTS[handle].private_data.get(slot, 0))

"""Shaders without pipelines; see `device.executor.shader_objects`.

A shader's binary is what it was made from, since machine code is never taken from a program.
"""

import hashlib
import json
from collections.abc import Sequence

from kazanpy.device.executor.shader_objects import ShaderObject
from kazanpy.device.resources.handles import Kind
from kazanpy.errors import UnsupportedError
from kazanpy.spirv.reader import read_module
from kazanpy.spirv.stage import Stage
from kazanpy.spirv.stage_kinds import KINDS_BY_BIT
from kazanpy.vulkan.abi.entry import WithResult, command, report
from kazanpy.vulkan.abi.handles import Object, Status
from kazanpy.vulkan.abi.structs import Struct
from kazanpy.vulkan.objects import identity
from kazanpy.vulkan.objects.devices import Device
from kazanpy.vulkan.objects.pipelines import fills_inputs, specialization_of
from kazanpy.vulkan.registry import vk

FEATURES = ["shaderObject"]
PROPERTIES = {"shaderBinaryUUID": identity.uuid(), "shaderBinaryVersion": 1}
_CHECKSUM_SIZE = hashlib.sha256().digest_size


def _checksum(data: bytes) -> bytes:
    return hashlib.sha256(identity.uuid() + data).digest()


class Shader(Object):
    kind = Kind.SHADER

    def __init__(
        self, device: Device, bit: int, code: bytes, name: str, constants: dict[int, bytes]
    ) -> None:
        if bit not in KINDS_BY_BIT:
            raise UnsupportedError(f"kazanpy does not have the shader stage {bit:#x}.")
        self._source = code, name, constants
        stage = Stage(read_module(code, "a shader"), name, KINDS_BY_BIT[bit].model, constants)
        self._inner = ShaderObject(stage, fills_inputs=fills_inputs(device))
        self.publish(self._inner.record)
        self._inner.known_as(self.handle)

    @staticmethod
    def from_binary(device: Device, bit: int, binary: bytes) -> "Shader":
        checksum, rest = binary[:_CHECKSUM_SIZE], binary[_CHECKSUM_SIZE:]
        if checksum != _checksum(rest):
            raise Status(vk.INCOMPATIBLE_SHADER_BINARY_EXT)
        header, _, code = rest.partition(b"\n")
        name, constants = json.loads(header)
        return Shader(
            device, bit, code, name, {int(id): bytes.fromhex(v) for id, v in constants.items()}
        )

    def binary(self) -> bytes:
        code, name, constants = self._source
        header = json.dumps([name, {id: value.hex() for id, value in constants.items()}])
        rest = header.encode() + b"\n" + code
        return _checksum(rest) + rest


def _shader(device: Device, info: Struct) -> Shader:
    if info.code_type == vk.SHADER_CODE_TYPE_BINARY_EXT:
        return Shader.from_binary(device, info.stage, info.code)
    return Shader(device, info.stage, info.code, info.name, specialization_of(info))


@command
def create_shaders_ext(device: Device, infos: Sequence[Struct]) -> WithResult:
    """After one fails, no more are made."""
    shaders: list[Shader | None] = [None] * len(infos)
    for index, info in enumerate(infos):
        try:
            shaders[index] = _shader(device, info)
        except Exception as error:
            return WithResult(shaders, report(error, "vkCreateShadersEXT"))
    return WithResult(shaders, vk.SUCCESS)


@command
def get_shader_binary_data_ext(device: Device, shader: Shader) -> bytes:
    return shader.binary()

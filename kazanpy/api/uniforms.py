"""The values that a user gives for uniforms, and the names that they go by."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from kazanpy.api.arguments import suggest
from kazanpy.api.spelling import aliases, as_written
from kazanpy.api.texture import Texture
from kazanpy.errors import UsageError
from kazanpy.spirv.grammar import Decoration, StorageClass
from kazanpy.spirv.resources import DESCRIPTOR_STORAGE
from kazanpy.spirv.stage import Stage
from kazanpy.spirv.types import StructType, Type, innermost


class Uniforms:
    """Tables of values, of which the first to have a name wins. Scenes extend this."""

    def __init__(self, *layers: Mapping[Any, Any]) -> None:
        self.layers = [{spell_key(key): value for key, value in layer.items()} for layer in layers]
        self._textures: dict[int, Texture] = {}

    def texture(self, value: Any) -> Texture:
        """The same texture for an array each time, since several stages may share its binding."""
        if not isinstance(value, Texture) and id(value) not in self._textures:
            self._textures[id(value)] = Texture(value)
        return value if isinstance(value, Texture) else self._textures[id(value)]

    def resolve(self, name: str, type: Type, value: Any) -> Any:
        """What to use for something that was given `value`. None stands for nothing."""
        return value

    def cure(self, name: str, type: Type) -> str:
        return "Add it to `uniforms`."


def spell_key(key: object) -> str:
    """A name as it is, and a binding as `set:binding`."""
    text = ":".join(map(str, key)) if isinstance(key, tuple) else str(key)
    return f"0:{text}" if text.isdecimal() else text


def keys_of(stage: Stage, id: int) -> list[str]:
    """What a whole variable answers to."""
    variable, decorations = stage.module.variables[id], stage.module.decorations(id)
    type = innermost(variable.type.pointee)
    keys = [*aliases(variable.name), type.name if isinstance(type, StructType) else ""]
    if Decoration.Binding in decorations:
        (set,) = decorations.get(Decoration.DescriptorSet, (0,))
        keys.append(f"{set}:{decorations[Decoration.Binding][0]}")
    elif variable.storage == StorageClass.PushConstant:
        keys.append("push_constants")
    return [key for key in keys if key]


def member_names(type: StructType) -> list[str]:
    return [type.member_name(index) for index in range(len(type.members))]


def declared_types(stages: Iterable[Stage]) -> dict[str, list[Type]]:
    """Every name that `uniforms` may have, and what it stands for in each stage."""
    types = defaultdict(list)
    for stage in dict.fromkeys(stages):
        for id, variable in stage.module.variables.items():
            if variable.storage in (*DESCRIPTOR_STORAGE, StorageClass.PushConstant):
                type = as_written(stage.module, variable.type.pointee)
                for key in keys_of(stage, id):
                    types[key].append(type)
                if isinstance(type, StructType):
                    for name, member in zip(member_names(type), type.members, strict=True):
                        types[name].append(member.type)
    return dict(types)


def check_names(uniforms: Mapping[Any, Any], stages: Iterable[Stage]) -> None:
    """Refuse a name that no stage declares. Declaring is enough, so that code can be commented out
    without also editing its uniforms."""
    known = declared_types(stages)
    for key in uniforms:
        if spell_key(key) not in known:
            raise UsageError(f"no shader here has a uniform `{key}`. {suggest(key, known)}")

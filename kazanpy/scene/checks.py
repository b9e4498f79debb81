"""Keys that only a frame would read, checked as the scene loads; and keys that nothing reads."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from kazanpy.api import arguments
from kazanpy.api.arguments import about
from kazanpy.api.pipeline import Pipeline
from kazanpy.api.uniforms import check_names, declared_types, member_names, spell_key
from kazanpy.api.vertices import check_inputs
from kazanpy.errors import KazanError
from kazanpy.raster.state.pipeline import PolygonMode, Topology
from kazanpy.scene.assets import Assets
from kazanpy.scene.frame import Pass
from kazanpy.scene.tables import Table, table
from kazanpy.scene.uniforms import OPAQUE, TEXTURE_KEYS, read_transform
from kazanpy.spirv.stage import Stage
from kazanpy.spirv.types import ArrayType, MatrixType, StructType, Type


def check_draw(options: Table, assets: Assets) -> Sequence[Stage]:
    """Gives the draw's stages."""
    stages = assets.pipeline(options)._stages
    check_uniforms(options, stages)
    if "mesh" in options:
        assets.mesh(options["mesh"])
    with about("transform"):
        read_transform(options.get("transform", {}))
    for kind in ("attributes", "instance_attributes", "formats", "divisors"):
        given = arguments.mapping(kind, options.get(kind))
        with about(kind):
            check_inputs(stages[0], given)
        for key, values in given.items():
            with about(f"{kind}.{key}"):
                for item in values if isinstance(values, list) else ():
                    if isinstance(item, dict):
                        read_transform(item)
    return stages


def check_uniforms(options: Table, stages: Sequence[Stage]) -> None:
    """All of a table's `uniforms`, even those that are overridden or that no code reads."""
    uniforms = arguments.mapping("uniforms", options.get("uniforms"))
    with about("uniforms" * bool(uniforms)):
        check_names(uniforms, stages)
    types = declared_types(stages)
    for key, value in uniforms.items():
        with about(f"uniforms.{key}"):
            _check_as_any(value, types[spell_key(key)])


def _check_as_any(value: object, types: Sequence[Type]) -> None:
    """Shaders may give one name to different things."""
    errors = []
    for type in types:
        try:
            return _check_tables(value, type)
        except KazanError as error:
            errors.append(error)
    raise errors[0]


def _check_tables(value: object, type: Type) -> None:
    if isinstance(type, StructType):
        members = dict(zip(member_names(type), type.members, strict=True))
        if isinstance(value, dict) and (len(members) > 1 or not members.keys().isdisjoint(value)):
            for key, item in table(value, members).items():
                with about(key):
                    _check_tables(item, members[key].type)
        elif len(members) == 1:
            _check_as_member(value, type)
    elif isinstance(type, ArrayType):
        for item in value if isinstance(value, list) else ():
            _check_tables(item, type.element)
    elif isinstance(value, dict) and isinstance(type, OPAQUE):
        table(value, TEXTURE_KEYS, "texture")
    elif isinstance(value, dict) and isinstance(type, MatrixType):
        read_transform(value)


def _check_as_member(value: object, type: StructType) -> None:
    """A struct of one member may be given that member's value."""
    if isinstance(value, dict) and not isinstance(type.members[0].type, StructType | MatrixType):
        table(value, member_names(type))
    _check_tables(value, type.members[0].type)


def idle_keys(scene: Table, passes: Sequence[Pass], assets: Assets) -> Iterator[str]:
    """A message for each key that is valid, but has no effect where it stands."""
    for place, options in _tables(scene, "meshes", "mesh"):
        yield from _idle(place, options, index_type=("indices" in options, "`indices`"))
    for place, options in _tables(scene, "textures", ""):
        is_noise = str(options.get("pattern")).lower() == "noise"
        yield from _idle(place, options, seed=(is_noise, 'the pattern "noise"'))
    for each in passes:
        yield from _idle_in_pass(each, assets)


def _idle_in_pass(each: Pass, assets: Assets) -> Iterator[str]:
    prefix = f"{each.place}: " * bool(each.place)
    draws, has_depth = each.options.get("draws", []), "depth" in each.options
    pipelines = [assets.pipeline(draw) for draw in draws]
    states = [pipeline._state for pipeline in pipelines]
    tests_depth = any(state.depth_test or state.depth_bounds for state in states)
    tests_stencil = any(state.stencil_test for state in states)
    yield from _idle(
        prefix,
        each.options,
        clear_color=(each.options.get("color") != [], "a `color` attachment"),
        clear_depth=(has_depth or tests_depth, "`depth`, or a draw with `depth_test`"),
        clear_stencil=(has_depth or tests_stencil, "`depth`, or a draw with `stencil`"),
    )
    for index, (draw, pipeline) in enumerate(zip(draws, pipelines, strict=True)):
        yield from _idle(f"{prefix}draws[{index}]: ", draw, **_needs(pipeline))


def _needs(pipeline: Pipeline) -> dict[str, tuple[bool, str]]:
    state = pipeline._state
    blends = pipeline._blend if isinstance(pipeline._blend, list) else [pipeline._blend]
    patches = state.topology == Topology.PATCH_LIST
    may_be_lines = (
        "LINE" in state.topology.name
        or state.polygon_mode == PolygonMode.LINE
        or patches
        or any(shader.stage == "geometry" for shader in pipeline.shaders)
    )
    return {
        "patch_control_points": (patches, "tessellation shaders"),
        "domain_origin": (patches, "tessellation shaders"),
        "line_width": (may_be_lines, 'a `topology` of lines, or `polygon_mode = "line"`'),
        "blend_constants": ("CONSTANT" in repr(blends), "a `blend` with a constant factor"),
    }


def _idle(place: str, options: Table, **needs: tuple[bool, str]) -> Iterator[str]:
    for key, (is_met, need) in needs.items():
        if key in options and not is_met:
            yield f"{place}`{key}` has no effect here. Remove it; it needs {need}."


def _tables(scene: Table, named: str, inline: str) -> Iterator[tuple[str, Table]]:
    """Each table of one kind, and its place: those with names, and those written in place."""
    for name, options in scene.get(named, {}).items():
        yield f"{named}.{name}: ", options
    pending: list[tuple[str, Mapping[str, Any]]] = [("", scene)]
    for place, options in pending:
        if isinstance(options.get(inline), dict):
            yield f"{place}{inline}: ", options[inline]
        for kind in ("passes", "draws"):
            listed = enumerate(options.get(kind, ()))
            pending += [(f"{place}{kind}[{index}]: ", each) for index, each in listed]

"""Cases for assembly, clipping, layers, and the geometry and tessellation stages."""

from typing import Any

import numpy as np

from benchmarks.differential import meshes, tolerances
from benchmarks.differential.case import Case, Choices, Output, stage
from kazanpy import device
from kazanpy.device import Buffer, CullMode, Image, PolygonMode, Topology
from kazanpy.spirv.stage import Stage
from kazanpy.texel.encoding.formats import FORMATS

VERTICES = 30
SHAPES = {"POINT": "points", "LINE": "lines", "TRIANGLE": "triangles"}
STRIPS = {"points": "points", "lines": "line_strip", "triangles": "triangle_strip"}


def _counts(choose: Choices, restarts: bool) -> dict[str, Any]:
    """The arguments of a draw that say which vertices and instances it has."""
    random, arguments = choose.random, dict[str, Any]()
    count, first = choose.pick("count", [7, 12, 20]), choose.pick("first", [0, 1, 5])
    instances, first_instance = (
        choose.pick("instances", [1, 1, 2, 3]),
        choose.pick("first_instance", [0, 1]),
    )
    command = [count, instances, first, first_instance]
    if size := choose.pick("index_size", [1, 2, 4] if restarts else [0, 0, 1, 2, 4]):
        offset = choose.pick("vertex_offset", [0, 3, -2])
        indices = (random.permutation(VERTICES) - min(offset, 0)).astype(f"u{size}")
        if restarts:
            indices[random.random(VERTICES) < 0.15] = 256**size - 1
        arguments = {
            "index_buffer": device.IndexBuffer(Buffer(indices), size),
            "vertex_offset": offset,
        }
        command.insert(3, offset)
    if not choose.one_in(4, "indirect"):
        return arguments | {
            "count": count,
            "first": first,
            "instance_count": instances,
            "first_instance": first_instance,
        }
    commands = np.array([[*command, 0]] * 3, np.int32)
    commands[:, 2] += np.arange(3)
    limit = Buffer(np.array([2], np.uint32)) if choose.one_in(2, "counted") else None
    return arguments | {
        "indirect": device.Indirect(Buffer(commands), 3, commands.strides[0], limit)
    }


def _geometry_stage(
    choose: Choices, topology: Topology, shape: str, routed: bool
) -> tuple[Stage, str]:
    adjacent = "ADJACENCY" in topology.name
    made = choose.pick("made", list(STRIPS)[: 3 if adjacent else list(STRIPS).index(shape) + 1])
    return stage(
        "mesh.geom",
        INPUT=shape + "_adjacency" * adjacent,
        OUTPUT=STRIPS[made],
        INVOCATIONS=choose.pick("invocations", [1, 2]),
        CUT=choose.pick("cut", [2, 9]),
        ROUTED=routed,
    ), made


def assembling(choose: Choices) -> Case:
    """Later primitives replace earlier ones, and the stencil counts them."""
    topology = choose.pick("topology", [t for t in Topology if t != Topology.PATCH_LIST])
    shape = SHAPES[topology.name.partition("_")[0]]
    routing = choose.pick("routing", ["none"] * 4 + ["layers", "views"])
    expands = routing != "views" and choose.one_in(4, "geometry_stage")
    distances = not expands and choose.one_in(5, "distances")
    routed = routing == "layers"
    stages = [
        stage(
            "mesh.vert",
            VIEWS=routing == "views",
            DISTANCES=distances,
            ROUTED=routed and not expands,
            DRAW="gl_DrawID" if choose.one_in(4, "indirect") else 0,
        )
    ]
    if expands:
        geometry, shape = _geometry_stage(choose, topology, shape, routed)
        stages.append(geometry)
    mode = (
        choose.pick("polygon_mode", [*PolygonMode, *[PolygonMode.FILL] * 5])
        if shape == "triangles"
        else PolygonMode.FILL
    )
    drawn = choose.made["drawn"] = [shape, "lines", "points"][mode]
    # Wide points and lines may or may not show when their centres are outside the viewport.
    beyond = drawn == "triangles" and choose.one_in(3, "beyond")
    deep = mode == PolygonMode.FILL and choose.one_in(4, "deep")
    distances &= mode == PolygonMode.FILL
    depths = choose.random.uniform(*((-0.5, 1.5) if deep else (0.1, 0.9)), VERTICES + 3)
    rows = meshes.vertices(choose, VERTICES + 3, depths, beyond)
    if not distances:
        rows[:, 2, 1:3] = 1
    if beyond and choose.one_in(3, "behind"):
        rows[::7, 0, 2:] = -1, -0.5
    free = drawn == "lines" or beyond or deep or distances
    samples = choose.pick("samples", [1, 1, 1, 1, 4, 8])
    fact = choose.pick("fact", ["gl_PrimitiveID", "constant.x"])
    fragment, multisample = meshes.fragment_stage(
        choose, samples, fact, drawn == "triangles" and not free
    )
    counting = device.StencilOps(pass_op=device.StencilOp.INCREMENT_AND_WRAP)
    state = device.PipelineState(
        attributes=meshes.ATTRIBUTES,
        topology=topology,
        primitive_restart=choose.one_in(3, "restart"),
        polygon_mode=mode,
        cull_mode=choose.pick(
            "cull_mode", [*CullMode, CullMode.FRONT, CullMode.BACK, *[CullMode.NONE] * 6]
        ),
        front_face=choose.pick("front_face", device.FrontFace),
        depth_clamp=deep and not choose.made.get("behind") and choose.one_in(2, "depth_clamp"),
        depth_test=True,
        # The edges and corners of one polygon come in any order, which a sum does not show.
        depth_write=mode == PolygonMode.FILL,
        colors=() if mode == PolygonMode.FILL else (meshes.ADDING,),
        depth_compare=device.CompareOp.ALWAYS,
        stencil_test=True,
        stencil_front=counting,
        stencil_back=counting,
        **multisample,
    )
    viewports, scissors = zip(
        *(meshes.viewport(choose, name) for name in ["viewport", "other"][: 1 + routed]),
        strict=True,
    )
    width = choose.pick("line_width", [1.0, 1.0, 2.0, 4.5]) if drawn == "lines" else 1.0
    draw = device.Draw(
        pipeline=device.GraphicsPipeline([*stages, fragment], state),
        vertex_buffers={0: device.VertexBuffer(Buffer(rows), meshes.STRIDE)},
        push_constants=meshes.push_constants(),
        dynamic=device.DynamicState(viewports=viewports, scissors=scissors, line_width=width),
        query=Buffer(8),
        **_counts(choose, state.primitive_restart),
    )
    layers = {"none": 1, "layers": 2, "views": 3}[routing]
    attachments, outputs = meshes.targets(choose, FORMATS["D32_SFLOAT_S8_UINT"], samples, layers)
    mask = choose.pick("view_mask", [3, 5, 6]) if routing == "views" else 0
    if draw.query and not free:
        outputs.append(Output("query", draw.query))
    command = device.RenderPass(
        **attachments, draws=[draw], layers=1 if mask else layers, view_mask=mask
    )
    return Case([command], outputs, free_edges=free)


def tessellating(choose: Choices) -> Case:
    """Four patches, added up, so that a crack or an overlap shows."""
    random, side = choose.random, 64
    domain = choose.pick("domain", ["triangles", "quads", "isolines"])
    points = choose.one_in(2, "point_mode")
    # Where fractional spacing puts its two short segments is the driver's choice.
    spacing = choose.pick("spacing", ["equal", "fractional_even", "fractional_odd"])
    layout = (
        f"{domain}, {spacing}_spacing, {choose.pick('winding', ['cw', 'ccw'])}"
        + ", point_mode" * points
    )
    patches = np.zeros((4, 3, 4), np.float32)
    corners = np.array([[(x + 3, y + 3), (24, 2), (1, 23)] for x in (0, 32) for y in (0, 32)])
    patches[..., :2] = corners + random.uniform(-1, 1, corners.shape)
    levels = random.uniform(-0.3, 9, (4, 3, 2))
    if points and spacing != "equal":
        levels = 2 * np.ceil(levels / 2) - (spacing == "fractional_odd")
    patches[..., 2:] = levels
    state = device.PipelineState(
        attributes=meshes.ATTRIBUTES[:1],
        topology=Topology.PATCH_LIST,
        domain_origin=choose.pick("domain_origin", device.DomainOrigin),
        colors=(meshes.ADDING,),
    )
    stages = [
        stage("patch.vert"),
        stage("patch.tesc"),
        stage("patch.tese", LAYOUT=layout, SIDE=side),
        stage("patch.frag"),
    ]
    draw = device.Draw(
        pipeline=device.GraphicsPipeline(stages, state),
        count=12,
        vertex_buffers={0: device.VertexBuffer(Buffer(patches), 16)},
        push_constants=bytes(8),
    )
    target = Image("R32G32B32A32_SFLOAT", side, side)
    command = device.RenderPass(colors=[device.Attachment(view=target.view())], draws=[draw])
    return Case([command], [Output("color", target, tolerances.INTERPOLATED)], free_edges=True)

"""Cases for the tests of depth and stencil, with multisampling and queries."""

from benchmarks.differential import meshes
from benchmarks.differential.case import Case, Choices, Output, formats, stage
from kazanpy import device
from kazanpy.device import Buffer, CompareOp, StencilOp
from kazanpy.device.physical.format_features import FormatFeature

BANDS = 16
"""Each triangle keeps to the middle of its own band of depth, so that no test is a near tie."""
DRAWS = ((0, 24, True), (24, 24, False), (0, 12, True))
"""The first vertex, the count, and whether samples are counted."""
VERTICES = sum(count for _, count, _ in DRAWS)
COMPARISONS = [*CompareOp, *list(CompareOp)[1:]]


def _stencil(choose: Choices, face: str) -> tuple[device.StencilOps, device.StencilValues]:
    operations = (
        choose.pick(f"{face}.{name}", StencilOp) for name in ("fail", "pass", "depth_fail")
    )
    fail, passed, depth_fail = operations
    compare = choose.pick(f"{face}.compare", COMPARISONS)
    masks = (
        choose.pick(f"{face}.{name}", [255, 255, 0x0F, 0xA6])
        for name in ("compare_mask", "write_mask")
    )
    compare_mask, write_mask = masks
    reference = choose.pick(f"{face}.reference", [0, 1, 2, 90, 255])
    return device.StencilOps(fail, passed, depth_fail, compare), device.StencilValues(
        compare_mask, write_mask, reference
    )


def testing(choose: Choices) -> Case:
    """Three draws of triangles. The last repeats some of the first, for exact ties."""
    random = choose.random
    format = choose.pick("format", formats(FormatFeature.DEPTH_STENCIL_ATTACHMENT))
    samples = choose.pick("samples", [1, 1, 1, 4, 8])
    bands = random.permutation(BANDS).repeat(3)
    rows = meshes.vertices(choose, 3 * BANDS, (bands + random.uniform(0.3, 0.7, 3 * BANDS)) / BANDS)
    rows[:, 2, 3] = (BANDS - bands - 0.5) / BANDS
    early = choose.one_in(5, "early")
    writes_depth = choose.one_in(5, "writes_depth")
    fragment, multisample = meshes.fragment_stage(
        choose, samples, "0", EARLY=early, WRITES_DEPTH=writes_depth
    )
    (front, front_values), (back, back_values) = _stencil(choose, "front"), _stencil(choose, "back")
    state = device.PipelineState(
        attributes=meshes.ATTRIBUTES,
        front_face=choose.pick("front_face", device.FrontFace),
        depth_test=not choose.one_in(6, "no_depth_test"),
        depth_write=not choose.one_in(4, "no_depth_write"),
        depth_compare=choose.pick("depth_compare", COMPARISONS),
        depth_bias=choose.one_in(3, "depth_bias"),
        depth_bounds=choose.one_in(5, "depth_bounds"),
        stencil_test=not choose.one_in(4, "no_stencil_test"),
        stencil_front=front,
        stencil_back=back,
        **multisample,
    )
    viewport, scissor = meshes.viewport(choose)
    # The clamp keeps a steep triangle in its band.
    bias = choose.pick("bias", [(40, 0.002, 0.5), (-40, -0.002, -0.5), (60, 0, 0), (0, 0.002, 1)])
    dynamic = device.DynamicState(
        viewports=(viewport,),
        scissors=(scissor,),
        depth_bias=device.DepthBias(*bias),
        depth_bounds=choose.pick("bounds", [(0.0, 0.625), (0.375, 1.0)]),
        stencil_front=front_values,
        stencil_back=back_values,
    )
    vertex = stage("mesh.vert", VIEWS=False, DISTANCES=False, ROUTED=False, DRAW=0)
    pipeline, counts = device.GraphicsPipeline([vertex, fragment], state), Buffer(8)
    streams = {0: device.VertexBuffer(Buffer(rows), meshes.STRIDE)}
    draws = [
        device.Draw(
            pipeline=pipeline,
            first=first,
            count=count,
            vertex_buffers=streams,
            push_constants=meshes.push_constants(),
            dynamic=dynamic,
            query=counts if counting else None,
        )
        for first, count, counting in DRAWS
    ]
    attachments, outputs = meshes.targets(choose, format, samples)
    # With early tests, samples may be counted before or after the shader drops them.
    counted = [] if early else [Output("query", counts)]
    needs = [(format, FormatFeature.DEPTH_STENCIL_ATTACHMENT)]
    return Case([device.RenderPass(**attachments, draws=draws)], outputs + counted, needs)

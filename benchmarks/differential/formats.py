"""Cases for attachment formats with blending, and for vertex formats."""

import numpy as np

from benchmarks.differential import tolerances
from benchmarks.differential.case import (
    Case,
    Choices,
    Output,
    fill,
    formats,
    prefix,
    screen_pipeline,
    stage,
    wide_format,
)
from kazanpy import device
from kazanpy.device import BlendFactor, Buffer, Image, LoadOp
from kazanpy.device.physical.format_features import FormatFeature
from kazanpy.texel.encoding.formats import Format, Numeric

SIDE = 20


def _colors(format: Format, random: np.random.Generator, count: int) -> np.ndarray:
    """Normalized formats get values beyond their range. For integers those are undefined."""
    if not format.is_integer:
        return random.uniform(-1.2 if format.numeric.is_signed else -0.2, 1.2, (count, 4)).astype(
            "f4"
        )
    limits = [2 ** format.components.get(i, format.channels[0]).bits for i in range(4)]
    values = random.integers(0, limits, (count, 4))
    if format.numeric.is_signed:
        values -= np.array(limits) // 2
    return np.array(values, np.int32 if format.numeric.is_signed else np.uint32)


def _blend(choose: Choices, name: str, dual: bool) -> device.Blend:
    factors = [each for each in BlendFactor if dual or each < BlendFactor.SRC1_COLOR]
    operations = [*device.BlendOp, *list(device.BlendOp)[:3]]  # MIN and MAX have no factors
    return device.Blend(
        src_color=choose.pick(f"{name}.src_color", factors),
        dst_color=choose.pick(f"{name}.dst_color", factors),
        color_op=choose.pick(f"{name}.color_op", operations),
        src_alpha=choose.pick(f"{name}.src_alpha", factors),
        dst_alpha=choose.pick(f"{name}.dst_alpha", factors),
        alpha_op=choose.pick(f"{name}.alpha_op", operations),
    )


def blending(choose: Choices) -> Case:
    """One layer of random colours over one or two targets, so that errors do not add up."""
    random, dual = choose.random, choose.one_in(4, "dual")
    logic = choose.pick("logic_op", [*device.LogicOp, *[None] * 64])
    usable = formats(
        FormatFeature.COLOR_ATTACHMENT_BLEND if dual else FormatFeature.COLOR_ATTACHMENT
    )
    usable = [each for each in usable if not each.name.startswith("E5")]
    attachments, states, outputs, needs, sources = [], [], [], [], []
    for name in ["first"] if dual else ["first", "second"]:
        format = choose.pick(f"{name}.format", usable)
        image, source = fill(Image(format, SIDE, SIDE), random), _colors(format, random, SIDE**2)
        if logic is not None and not format.is_integer:
            # Exact codes, since a logic operation would magnify the freedom of rounding.
            source = fill(Image(format, SIDE, SIDE), random).read().astype("f4").reshape(-1, 4)
        blends = not format.is_integer and not choose.one_in(5, f"{name}.opaque")
        mask = device.ColorComponent(choose.pick(f"{name}.mask", [*range(16), *[15] * 24]))
        load = choose.pick(f"{name}.load", [LoadOp.LOAD] * 3 + [LoadOp.CLEAR])
        attachments.append(
            device.Attachment(view=image.view(), load=load, clear=tuple(source[0].tolist()))
        )
        blend = _blend(choose, name, dual) if blends else None
        # A driver does not clamp them.
        states.append(device.ColorState(blend=blend, write_mask=mask, clamps_factors=False))
        outputs.append(Output(name, image, tolerances.BLENDED if blends else tolerances.STORED))
        needs.append(
            (
                format,
                FormatFeature.COLOR_ATTACHMENT_BLEND if blends else FormatFeature.COLOR_ATTACHMENT,
            )
        )
        sources.append(source)
    if dual:
        sources.append(_colors(format, random, SIDE**2))
    first, second = (prefix(needs[index][0]) + "vec4" for index in (0, -1))
    fragment = stage("blend.frag", FIRST=first, SECOND=second, DUAL=dual, SIDE=SIDE)
    red, green, blue, alpha = random.uniform(-0.2, 1.2, 4).tolist()
    draw = device.Draw(
        pipeline=screen_pipeline(fragment, colors=tuple(states), logic_op=logic),
        count=3,
        bindings={(0, index): [Buffer(each)] for index, each in enumerate(sources)},
        dynamic=device.DynamicState(
            blend_constants=(red, green, blue, alpha), scissors=(device.Rect(1, 0, SIDE, SIDE - 1),)
        ),
    )
    return Case([device.RenderPass(colors=attachments, draws=[draw])], outputs, needs)


def fetching(choose: Choices) -> Case:
    """An attribute of any format, stride and rate, carried to a pixel by a point."""
    usable = [
        f
        for f in formats(FormatFeature.VERTEX_BUFFER)
        if f.numeric is not Numeric.SRGB and not f.name.endswith(("PACK8", "PACK16"))
    ]
    format = choose.pick("format", usable)
    unit = format.size if "PACK" in format.name else format.channels[0].bits // 8
    offset = unit * choose.pick("offset", range(4))
    stride = choose.pick("stride", [0, *[offset + format.size + unit * gap for gap in range(5)]])
    data = choose.random.integers(0, 256, offset + format.size + stride * 2 * SIDE, np.uint8)
    per_instance = choose.one_in(2, "per_instance")
    attribute = device.VertexAttribute(
        location=3,
        binding=choose.pick("binding", [0, 5]),
        format=format,
        offset=offset,
        per_instance=per_instance,
        divisor=choose.pick("divisor", [1, 1, 0, 2, 3]) if per_instance else 1,
    )
    state = device.PipelineState(attributes=(attribute,), topology=device.Topology.POINT_LIST)
    type = prefix(format) + "vec4"
    stages = [stage("fetch.vert", TYPE=type, SIDE=SIDE), stage("fetch.frag", TYPE=type)]
    draw = device.Draw(
        pipeline=device.GraphicsPipeline(stages, state),
        count=SIDE - 3,
        first=choose.pick("first", range(4)),
        instance_count=SIDE - 3,
        first_instance=choose.pick("first_instance", range(4)),
        vertex_buffers={attribute.binding: device.VertexBuffer(Buffer(data), stride)},
    )
    target = Image(wide_format(format), SIDE, SIDE)
    return Case(
        [device.RenderPass(colors=[device.Attachment(view=target.view())], draws=[draw])],
        [Output("color", target, tolerances.FETCHED)],
        [(format, FormatFeature.VERTEX_BUFFER)],
    )

"""Computes and renders with wgpu-py on whichever Vulkan driver there is, into an .npz file."""

import sys

import numpy as np
import wgpu

WIDTH, HEIGHT = 256, 192

COMPUTE = """
@group(0) @binding(0) var<storage, read> numbers: array<u32>;
@group(0) @binding(1) var<storage, read_write> sums: array<u32>;
@group(0) @binding(2) var<storage, read_write> histogram: array<atomic<u32>, 16>;
@group(0) @binding(3) var<storage, read_write> roots: array<f32>;
override GROUP: u32 = 1;
var<workgroup> partial: array<u32, 64>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) local: u32) {
    let number = numbers[id.x];
    atomicAdd(&histogram[number % 16], 1u);
    roots[id.x] = sqrt(f32(number));
    partial[local] = number;
    for (var step = GROUP / 2; step > 0; step /= 2) {
        workgroupBarrier();
        if local < step { partial[local] += partial[local + step]; }
    }
    if local == 0 { sums[id.x / GROUP] = partial[0]; }
}
"""

RENDER = """
@group(0) @binding(0) var<uniform> projection: mat4x4f;
@group(0) @binding(1) var picture: texture_2d<f32>;
@group(0) @binding(2) var smoothly: sampler;
struct Corner { @builtin(position) at: vec4f, @location(0) uv: vec2f, @location(1) tint: vec4f }

@vertex
fn place(@location(0) xy: vec2f, @location(1) tint: vec4f,
         @builtin(instance_index) n: u32) -> Corner {
    let angle = f32(n) - 0.9;
    let position = vec4f(xy.x * cos(angle), xy.y * (1 - 0.2 * f32(n)), xy.x * sin(angle) + 2.2, 1);
    return Corner(projection * position, xy * 0.5 + 0.5, tint);
}

@fragment
fn shade(corner: Corner) -> @location(0) vec4f {
    return textureSample(picture, smoothly, corner.uv) * corner.tint;
}
"""


def entries(*resources):
    return [{"binding": number, "resource": each} for number, each in enumerate(resources)]


def compute(device):
    numbers = np.random.default_rng(1).integers(0, 10_000, 4096, np.uint32)
    outputs = {"sums": (64, "u4"), "histogram": (16, "u4"), "roots": (4096, "f4")}
    buffers = [device.create_buffer_with_data(data=numbers, usage="STORAGE")] + [
        device.create_buffer(size=4 * count, usage="STORAGE|COPY_SRC")
        for count, _ in outputs.values()
    ]
    stage = {"module": device.create_shader_module(code=COMPUTE), "constants": {"GROUP": 64}}
    pipeline = device.create_compute_pipeline(layout="auto", compute=stage)
    group = device.create_bind_group(
        layout=pipeline.get_bind_group_layout(0),
        entries=entries(*({"buffer": each} for each in buffers)),
    )
    counts = device.create_buffer_with_data(data=np.uint32([64, 1, 1]), usage="INDIRECT")
    encoder = device.create_command_encoder()
    commands = encoder.begin_compute_pass()
    commands.set_pipeline(pipeline)
    commands.set_bind_group(0, group)
    commands.dispatch_workgroups_indirect(counts, 0)
    commands.end()
    device.queue.submit([encoder.finish()])
    return {"numbers": numbers} | {
        name: np.frombuffer(device.queue.read_buffer(buffer), type)
        for (name, (_, type)), buffer in zip(outputs.items(), buffers[1:], strict=True)
    }


def render_pipeline(device):
    module = device.create_shader_module(code=RENDER)
    streams = [
        {
            "array_stride": stride,
            "step_mode": step,
            "attributes": [{"format": format, "offset": 0, "shader_location": location}],
        }
        for location, (stride, step, format) in enumerate(
            [(8, "vertex", "float32x2"), (4, "instance", "unorm8x4")]
        )
    ]
    over = {"src_factor": "src-alpha", "dst_factor": "one-minus-src-alpha"}
    target = {"format": "rgba8unorm-srgb", "blend": {"color": over, "alpha": over}}
    return device.create_render_pipeline(
        layout="auto",
        vertex={"module": module, "buffers": streams},
        depth_stencil={
            "format": "depth24plus-stencil8",
            "depth_write_enabled": True,
            "depth_compare": "less",
        },
        multisample={"count": 4},
        fragment={"module": module, "targets": [target]},
    )


def render(device):
    """Three crossing cards: indexed, instanced, textured, blended and multisampled."""

    def texture(format, usage, size=(WIDTH, HEIGHT, 1), **options):
        return device.create_texture(size=size, format=format, usage=usage, **options)

    def buffer(data, usage):
        return device.create_buffer_with_data(data=data, usage=usage)

    texels = np.full((8, 8, 4), 255, np.uint8)
    texels[np.indices((8, 8)).sum(0) % 2 == 1, :3] = 70
    texels[0, :3, :3] = 0  # so that a flip shows
    picture = texture("rgba8unorm", "TEXTURE_BINDING|COPY_DST", (8, 8, 1))
    device.queue.write_texture({"texture": picture}, texels, {"bytes_per_row": 32}, picture.size)
    projection = np.float32([[1.2, 0, 0, 0], [0, 1.4, 0, 0], [0, 0, 1.1, 1], [0, 0, -0.5, 0]])
    pipeline = render_pipeline(device)
    group = device.create_bind_group(
        layout=pipeline.get_bind_group_layout(0),
        entries=entries(
            {"buffer": buffer(projection, "UNIFORM")},
            picture.create_view(),
            device.create_sampler(mag_filter="linear", min_filter="linear"),
        ),
    )
    samples = texture("rgba8unorm-srgb", "RENDER_ATTACHMENT", sample_count=4)
    depth = texture("depth24plus-stencil8", "RENDER_ATTACHMENT", sample_count=4)
    resolved = texture("rgba8unorm-srgb", "RENDER_ATTACHMENT|COPY_SRC")
    encoder = device.create_command_encoder()
    commands = encoder.begin_render_pass(
        color_attachments=[
            {
                "view": samples.create_view(),
                "resolve_target": resolved.create_view(),
                "clear_value": (0.02, 0.03, 0.06, 1),
                "load_op": "clear",
                "store_op": "discard",
            }
        ],
        depth_stencil_attachment={
            "view": depth.create_view(),
            "depth_clear_value": 1.0,
            "depth_load_op": "clear",
            "depth_store_op": "discard",
            "stencil_load_op": "clear",
            "stencil_store_op": "discard",
        },
    )
    tints = np.uint8([[255, 60, 40, 255], [60, 255, 80, 255], [70, 110, 255, 180]])
    commands.set_pipeline(pipeline)
    commands.set_bind_group(0, group)
    commands.set_vertex_buffer(0, buffer(np.float32([-1, -1, 1, -1, -1, 1, 1, 1]), "VERTEX"))
    commands.set_vertex_buffer(1, buffer(tints, "VERTEX"))
    commands.set_index_buffer(buffer(np.uint16([0, 1, 2, 2, 1, 3]), "INDEX"), "uint16")
    commands.draw_indexed(6, 3)
    commands.end()
    device.queue.submit([encoder.finish()])
    layout = {"bytes_per_row": 4 * WIDTH}
    pixels = device.queue.read_texture({"texture": resolved}, layout, resolved.size)
    return {"cards": np.frombuffer(pixels, np.uint8).reshape(HEIGHT, WIDTH, 4)}


if __name__ == "__main__":
    adapter = wgpu.gpu.request_adapter_sync()
    device = adapter.request_device_sync()
    np.savez(sys.argv[1], adapter=adapter.info["device"], **compute(device), **render(device))

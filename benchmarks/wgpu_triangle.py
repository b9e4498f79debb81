"""A whole Python program: it draws one triangle with wgpu-py, reads it back, and exits."""

import wgpu

SHADER = """
@vertex fn place(@builtin(vertex_index) i: u32) -> @builtin(position) vec4f {
    return vec4f(f32(i % 2) * 4 - 1, f32(i / 2) * 4 - 1, 0, 1);
}
@fragment fn paint() -> @location(0) vec4f { return vec4f(1, 0, 0, 1); }
"""


def draw() -> bytes:
    device = wgpu.gpu.request_adapter_sync().request_device_sync()
    module, usage = device.create_shader_module(code=SHADER), "RENDER_ATTACHMENT|COPY_SRC"
    target = device.create_texture(size=(64, 64, 1), format="rgba8unorm", usage=usage)
    fragment = {"module": module, "targets": [{"format": target.format}]}
    pipeline = device.create_render_pipeline(
        layout="auto", vertex={"module": module}, fragment=fragment
    )
    encoder = device.create_command_encoder()
    attachment = {"view": target.create_view(), "load_op": "clear", "store_op": "store"}
    commands = encoder.begin_render_pass(color_attachments=[attachment])
    commands.set_pipeline(pipeline)
    commands.draw(3)
    commands.end()
    device.queue.submit([encoder.finish()])
    return bytes(
        device.queue.read_texture({"texture": target}, {"bytes_per_row": 256}, target.size)
    )


if __name__ == "__main__":
    raise SystemExit(draw() != b"\xff\0\0\xff" * 64 * 64)

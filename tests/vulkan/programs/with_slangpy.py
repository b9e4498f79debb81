"""Computes and renders with slangpy on whichever Vulkan driver there is, into an .npz file."""

import sys

import numpy as np
import slangpy as spy

WIDTH, HEIGHT = 256, 192

SOURCE = """
[shader("compute")] [numthreads(32, 1, 1)]
void multiply(uint3 id: SV_DispatchThreadID, uniform uint size, StructuredBuffer<float> left,
              StructuredBuffer<float> right, RWStructuredBuffer<float> product) {
    if (id.x >= size) return;
    float sum = 0;
    for (uint k = 0; k < size; k++) sum += left[id.y * size + k] * right[k * size + id.x];
    product[id.y * size + id.x] = sum;
}

[Differentiable] float cubic(float x) { return x * x * x - 2 * x; }
float slope(float x) { return fwd_diff(cubic)(diffPair(x, 1.0)).d; }

struct Corner { float4 position: SV_Position; float2 uv: UV; };
Texture2D<float4> picture;
SamplerState smoothly;
uniform float4 tint;

[shader("vertex")]
Corner place(float3 xyw: POSITION) { return { float4(xyw.xy, 0.5, xyw.z), xyw.xy * 0.5 + 0.5 }; }

[shader("fragment")]
float4 shade(Corner corner): SV_Target {
    if (length(corner.uv - 0.5) < 0.12) discard;
    return picture.Sample(smoothly, corner.uv) * tint;
}
"""


def compute(device, module):
    """A kernel that is dispatched by hand, and a function that slangpy maps over an array."""
    left, right = np.random.default_rng(1).random((2, 50, 50), np.float32)
    usage = spy.BufferUsage.shader_resource | spy.BufferUsage.unordered_access
    buffers = {
        name: device.create_buffer(usage=usage, data=data)
        for name, data in {"left": left, "right": right, "product": 0 * left}.items()
    }
    program = device.link_program([module], [module.entry_point("multiply")])
    device.create_compute_kernel(program).dispatch(thread_count=[50, 50, 1], size=50, **buffers)
    return {
        "left": left,
        "right": right,
        "product": buffers["product"].to_numpy().view(np.float32).reshape(50, 50),
        "slopes": spy.Module.load_from_module(device, module).slope(left, _result="numpy"),
    }


def render(device, module):
    """A textured triangle in perspective, with a hole."""
    format = spy.Format.rgba8_unorm
    texels = np.random.default_rng(2).integers(60, 256, (6, 6, 4), np.uint8)
    texels[..., 3] = 255
    picture = device.create_texture(
        format=format, width=6, height=6, usage=spy.TextureUsage.shader_resource, data=texels
    )
    target = device.create_texture(
        format=format, width=WIDTH, height=HEIGHT, usage=spy.TextureUsage.render_target
    )
    corners = np.float32([[-0.9, -0.8, 1], [1.2, -0.9, 1.3], [0.1, 1.7, 1.9]])
    vertices = device.create_buffer(usage=spy.BufferUsage.vertex_buffer, data=corners)
    stages = [module.entry_point(name) for name in ("place", "shade")]
    pipeline = device.create_render_pipeline(
        program=device.link_program([module], stages),
        input_layout=device.create_input_layout(
            input_elements=[{"semantic_name": "POSITION", "format": spy.Format.rgb32_float}],
            vertex_streams=[{"stride": 12}],
        ),
        targets=[{"format": format}],
    )
    encoder = device.create_command_encoder()
    attachment = {"view": target.create_view({}), "clear_value": [0.1, 0.12, 0.2, 1]}
    with encoder.begin_render_pass({"color_attachments": [attachment]}) as commands:
        cursor = spy.ShaderCursor(commands.bind_pipeline(pipeline))
        cursor.picture, cursor.smoothly = picture, device.create_sampler()
        cursor.tint = spy.float4(1, 0.9, 0.8, 1)
        commands.set_render_state(
            {
                "viewports": [spy.Viewport.from_size(WIDTH, HEIGHT)],
                "scissor_rects": [spy.ScissorRect.from_size(WIDTH, HEIGHT)],
                "vertex_buffers": [vertices],
            }
        )
        commands.draw({"vertex_count": 3})
    device.submit_command_buffer(encoder.finish())
    return {"triangle": target.to_numpy()}


if __name__ == "__main__":
    device = spy.create_device(spy.DeviceType.vulkan)
    module = device.load_module_from_source("example", SOURCE)
    results = compute(device, module) | render(device, module)
    np.savez(sys.argv[1], adapter=device.info.adapter_name, **results)

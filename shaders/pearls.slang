// A spiral of pearls. Both stages are here, and one draw places every pearl.

struct Frame {
    float4x4 view_projection;
    float3 camera_position;
    float3 light_direction;
    float3 colors[3];
};
ConstantBuffer<Frame> frame;

static const float GOLDEN_ANGLE = 2.39996323;

struct Surface {
    float4 clip : SV_Position;
    float3 position : POSITION;
    float3 normal : NORMAL;
    float3 color : COLOR;
};

[shader("vertex")]
Surface place(float3 position : POSITION, uint pearl : SV_VulkanInstanceID) {
    // Seeds in a sunflower: each turns by the golden angle, and takes an equal area.
    float distance = 0.125 * sqrt(pearl + 0.5);
    float angle = GOLDEN_ANGLE * pearl;
    float3 outward = float3(cos(angle), 0, sin(angle));
    float arc = 0.62 * distance * (1 + 0.22 * distance);
    float3 centre = 1.6 * (outward * sin(arc) + float3(0, cos(arc), 0));
    float ripeness = saturate(distance / 2.1);

    Surface surface;
    surface.position = centre + position * lerp(0.108, 0.165, ripeness);
    surface.clip = mul(frame.view_projection, float4(surface.position, 1));
    surface.normal = position;
    surface.color = lerp(
        lerp(frame.colors[0], frame.colors[1], smoothstep(0.15, 0.55, ripeness)),
        frame.colors[2],
        smoothstep(0.55, 0.95, ripeness));
    return surface;
}

[shader("fragment")]
float4 shade(Surface surface) : SV_Target {
    float3 normal = normalize(surface.normal);
    float3 view = normalize(frame.camera_position - surface.position);
    float3 light = normalize(frame.light_direction);
    float grazing = 1 - saturate(dot(normal, view));

    // Neighbours hide the sky from the side of a pearl that faces the dome.
    float open = smoothstep(-0.3, 0.9, dot(normal, normalize(surface.position)));
    float3 film = 0.5 + 0.5 * cos(7 * grazing + float3(0, 2.1, 4.2));
    float3 diffuse = surface.color * (0.18 + saturate(dot(normal, light)));
    float glint = pow(saturate(dot(normal, normalize(light + view))), 90);
    return float4((diffuse + 0.35 * grazing * grazing * film + glint) * (0.08 + 0.92 * open), 1);
}

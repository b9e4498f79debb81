//! Ridges under an evening sky. Both stages are here.

const spirv = @import("std").spirv;

const Vec2 = @Vector(2, f32);
const Vec4 = @Vector(4, f32);

const Evening = extern struct { zenith: Vec4, horizon: Vec4, sand: Vec4, sun: Vec2, resolution: Vec2 };

const evening = @extern(*addrspace(.uniform) const Evening, .{
    .name = "evening",
    .decoration = .{ .descriptor = .{ .set = 0, .binding = 0 } },
});
const corner = @extern(*addrspace(.input) const Vec2, .{
    .name = "in_position",
    .decoration = .{ .location = 0 },
});
const color = @extern(*addrspace(.output) Vec4, .{ .name = "color", .decoration = .{ .location = 0 } });

const ridges = 7;

fn mix(a: Vec4, b: Vec4, t: f32) Vec4 {
    return a + (b - a) * @as(Vec4, @splat(@min(@max(t, 0), 1)));
}

fn crest(x: f32, ridge: f32) f32 {
    const along = x * (7.0 - 0.7 * ridge) + 2.4 * ridge * ridge;
    const swell = @sin(along + 0.6 * @sin(along)) + 0.35 * @sin(2.3 * along + ridge);
    return 0.5 + ridge * (0.03 + 0.006 * ridge) + (0.012 + 0.007 * ridge) * swell;
}

export fn cover() callconv(.spirv_vertex) void {
    spirv.position_out.* = .{ corner.*[0], corner.*[1], 0, 1 };
}

export fn paint() callconv(.{ .spirv_fragment = .{} }) void {
    const height = evening.resolution[1];
    const x = spirv.frag_coord[0] / height;
    const y = spirv.frag_coord[1] / height;
    const from_sun = Vec2{ x, y } - evening.sun;
    const distance = @sqrt(from_sun[0] * from_sun[0] + from_sun[1] * from_sun[1]);
    const sunlight = Vec4{ 1, 0.85, 0.55, 1 };

    var result = mix(evening.zenith, evening.horizon, 4 * y * y);
    result = mix(result, sunlight, 0.9 * @exp(-9 * distance));
    result = mix(result, sunlight, (0.07 - distance) * height);

    var ridge: f32 = 0;
    while (ridge < ridges) : (ridge += 1) {
        const below = y - crest(x, ridge);
        const haze = @exp(-0.62 * (ridge + 0.8)) * (1 + 5 * below);
        const rim = 0.3 * @exp(-90 * @abs(below) - 3 * distance);
        result = mix(result, mix(mix(evening.sand, evening.horizon, haze), sunlight, rim), below * height);
    }
    color.* = result;
}

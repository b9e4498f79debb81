"""Instance attributes with divisors, from a first instance other than 0."""

import numpy as np
import pytest

import kazanpy as kz
from tests.api.doors import OUTPUT, SCREEN

VERTEX = """#version 450
layout(location = 0) in vec3 position;
layout(location = 1) in float value;
layout(location = 2) in float unread;
layout(location = 0) out float shade;
void main() { gl_Position = vec4(position, 1); shade = value; }"""
FRAGMENT = f"""#version 450
layout(location = 0) in float shade;
{OUTPUT}void main() {{ color = vec4(shade); }}"""


@pytest.fixture(scope="module")
def draw(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shaders")
    (folder / "a.vert").write_text(VERTEX)
    (folder / "a.frag").write_text(FRAGMENT)
    pipeline = kz.Pipeline(folder / "a.vert", folder / "a.frag")
    return lambda divisor, **options: kz.Draw(
        pipeline,
        {"position": SCREEN},
        instance_attributes={"value": [0.2, 0.4], "unread": [0.0]},
        divisors={"value": divisor, "unread": 0},
        **options,
    )


@pytest.mark.parametrize("divisor", [0, 3])
def test_a_first_instance_past_the_array(draw, divisor):
    with pytest.raises(kz.UsageError, match=r"`first_instance` is 2, so `value`.* length is 2"):
        draw(divisor, first_instance=2, instance_count=1)
    draw(divisor, first_instance=2, instance_count=0)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("divisor", [0, 3])
def test_the_last_value_may_be_first(draw, divisor):
    picture = kz.render(draw(divisor, first_instance=1, instance_count=3), size=(2, 2))
    assert (np.asarray(picture) == 102).all()


def test_later_instances_past_the_array(draw):
    with pytest.warns(UserWarning, match="`value` has values for 3 of the 4 instances") as heard:
        draw(3, first_instance=1, instance_count=4)
    assert heard[0].filename == __file__

"""What Vulkan 1.4 asks of every device, against what the entry points answer."""

import json
import operator
from pathlib import Path

import pytest

from kazanpy.vulkan.physical.properties import properties
from kazanpy.vulkan.registry import CONSTANTS, EXTENSIONS, STRUCTS, vk
from tests.vulkan.entry_points import Session, address_of, call, get, make

REQUIRED = json.loads(Path(__file__).with_name("requirements.json").read_bytes())
BOUNDS = {"min": operator.ge, "max": operator.le, "bits": lambda have, bits: have & bits == bits}


@pytest.fixture(scope="module")
def session():
    with Session() as session:
        yield session


def answers(session, what):
    """By struct, for every struct of `Features` or of `Properties`."""
    first = "VkPhysicalDeviceFeatures" if what == "Features" else "VkPhysicalDeviceLimits"
    others = ("Properties2", "Features2", "GroupProperties", "ToolProperties")
    kinds = [
        kind
        for kind, entry in STRUCTS.items()
        if kind.startswith("VkPhysicalDevice") and what in kind and "sType" in entry
        if not kind.endswith(others)
    ]
    return {kind: session.ask(what, kind) for kind in [first, *kinds]}


def merged(session, what):
    return {name: each for one in answers(session, what).values() for name, each in one.items()}


def test_every_core_command_is_there():
    commands = [name for version in REQUIRED["commands"].values() for name in version]
    assert len(commands) == 234
    assert [name for name in commands if not address_of(name)] == []


def test_every_command_of_an_offered_extension_is_there(session):
    commands = {name for each in session.extensions() for name in EXTENSIONS[each]["commands"]}
    assert sorted(name for name in commands if not address_of(name)) == []


def test_every_required_feature_is_there(session):
    features = answers(session, "Features")
    have = session.extensions() | {
        f"{kind}::{name}" for kind, one in features.items() for name in one if one[name]
    }
    missing = [
        feature
        for feature, condition in REQUIRED["features"].items()
        if not condition or have.intersection(condition.split(","))
        if feature.replace(".", "::") not in have
    ]
    assert missing == []


def test_every_required_limit_is_met(session):
    limits, required = merged(session, "Properties"), dict(REQUIRED["limits"])
    if not merged(session, "Features")["sparseBinding"]:
        required["sparseAddressSpaceSize"] = [["max", 0]]
    for name, bounds in required.items():
        limit = limits[name]
        limit = (limit.width, limit.height) if hasattr(limit, "width") else limit
        values = list(limit) if len(bounds) > 1 else [limit]
        for value, (bound, number) in zip(values, bounds, strict=True):
            assert BOUNDS[bound](value, number), f"{name} is {value}; its {bound} is {number}"


def test_every_limit_in_the_table_arrives_whole(session):
    """A misspelt name would read as 0, and a number too large for its member would wrap."""
    limits = merged(session, "Properties")
    limits |= {
        side: getattr(limits["maxSampleLocationGridSize"], side) for side in ("width", "height")
    }
    whole = get(
        "vkGetPhysicalDeviceProperties", session.physical, into="VkPhysicalDeviceProperties"
    )
    for name, value in properties().items():
        answer = limits[name] if name in limits else getattr(whole, name)
        if name.startswith("pCopy"):  # no array is given, so only its length arrives
            assert limits[f"c{name[2:-1]}Count"] == len(value)
        elif isinstance(value, str):
            assert answer == value.encode()
        elif isinstance(value, bytes | list | tuple):
            assert list(answer) == list(value), name
        elif isinstance(value, dict):
            assert {member: getattr(answer, member) for member in value} == value
        else:
            assert answer == value, name


def test_every_required_format_is_there(session):
    for name, features in REQUIRED["formats"].items():
        have = get(
            "vkGetPhysicalDeviceFormatProperties",
            session.physical,
            CONSTANTS[name],
            into="VkFormatProperties",
        )
        if "SAMPLED_IMAGE" in features:
            features = [*features, "TRANSFER_SRC", "TRANSFER_DST"]
        for feature in features:
            bits = have.bufferFeatures if "BUFFER" in feature else have.optimalTilingFeatures
            assert bits & CONSTANTS[f"VK_FORMAT_FEATURE_{feature}_BIT"], f"{name} lacks {feature}"
        if "SAMPLED_IMAGE" in features:
            question = CONSTANTS[name], vk.IMAGE_TYPE_2D, 0, vk.IMAGE_USAGE_SAMPLED_BIT, 0
            out = make("VkImageFormatProperties")
            command = "vkGetPhysicalDeviceImageFormatProperties"
            assert call(command, session.physical, *question, out) == vk.SUCCESS
            assert out.maxExtent.width >= 4096 and out.maxResourceSize >= 1 << 31
            assert 1 << out.maxMipLevels - 1 == out.maxExtent.width

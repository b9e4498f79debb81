import pytest

from tests.model.building import Gltf


@pytest.fixture
def gltf(tmp_path):
    return Gltf(tmp_path)

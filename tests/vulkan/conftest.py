from contextlib import closing

import pytest

from tests.vulkan.gpu import Gpu
from tests.vulkan.watching import watched_gpu


@pytest.fixture
def gpu(request):
    """With the extensions that `pytest.mark.extensions` names, and all their features."""
    names = [name for mark in request.node.iter_markers("extensions") for name in mark.args]
    with closing(Gpu(extensions=names)) as device:
        yield device
        device.call("DeviceWaitIdle")
    assert not device.instance.messages, "\n".join(device.instance.messages)


@pytest.fixture(scope="module")
def watched():
    with watched_gpu() as gpu_and_in_server:
        yield gpu_and_in_server

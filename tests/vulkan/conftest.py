from contextlib import closing

import pytest

from tests.vulkan.gpu import Gpu
from tests.vulkan.watching import watched_gpu


@pytest.fixture
def gpu():
    with closing(Gpu()) as device:
        yield device
        device.call("DeviceWaitIdle")
    assert not device.instance.messages, "\n".join(device.instance.messages)


@pytest.fixture(scope="module")
def watched():
    with watched_gpu() as gpu_and_in_server:
        yield gpu_and_in_server

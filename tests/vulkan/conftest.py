from contextlib import closing

import pytest

from tests.vulkan.gpu import Gpu


@pytest.fixture
def gpu():
    with closing(Gpu()) as device:
        yield device
        device.call("DeviceWaitIdle")
    assert not device.instance.messages, "\n".join(device.instance.messages)

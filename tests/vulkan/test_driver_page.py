"""The examples and claims of docs/driver.md."""

import os
import shlex
import sys

import pytest

from kazanpy.vulkan.registry import VERSIONS
from tests.test_manual import examples
from tests.vulkan import clients
from tests.vulkan.entry_points import address_of

PAGE = "docs/driver.md"
NO_DRIVER = {"VK_DRIVER_FILES": "none", "VK_ICD_FILENAMES": "none"}


def device_names(done):
    return [line.split()[-1] for line in done.stdout.splitlines() if "deviceName" in line]


def test_the_shell_example():
    """The second vulkaninfo stands for whatever the shell goes on to start."""
    path = os.pathsep.join([os.path.dirname(clients.program("vulkaninfo")), *os.get_exec_path()])
    command = f'kazanpy() {{ {shlex.quote(sys.executable)} -m kazanpy "$@"; }}\n'
    script = command + examples(PAGE, "sh")[0] + "vulkaninfo --summary"
    done = clients.run(["sh", "-ec", script], PATH=path, **NO_DRIVER)
    assert device_names(done) == ["kazanpy"] * 2


def test_the_python_example_applies_to_child_processes():
    child = f"import subprocess; subprocess.run([{clients.program('vulkaninfo')!r}, '--summary'])"
    done = clients.run_python(examples(PAGE, "python")[0] + child, **NO_DRIVER)
    assert device_names(done) == ["kazanpy"]


@pytest.mark.parametrize("version", VERSIONS)
def test_every_core_command_is_there(version):
    assert VERSIONS[version]
    assert [name for name in VERSIONS[version] if not address_of(name)] == []

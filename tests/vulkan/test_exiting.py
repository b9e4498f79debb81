import os
import shutil
import subprocess

import pytest

from kazanpy.vulkan.loading import system
from tests.vulkan import clients
from tests.vulkan.test_loading import library  # noqa: F401

HOST = r"""
#include <dlfcn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

/* Has the driver start Python, runs a script there, and exits at once, as does a child. */
int main(int count, char **arguments) {
    unsigned interface = 7;
    void *library = dlopen(arguments[1], RTLD_LAZY);
    ((int (*)(unsigned *))dlsym(library, "vk_icdNegotiateLoaderICDInterfaceVersion"))(&interface);
    int lock = ((int (*)(void))dlsym(RTLD_DEFAULT, "PyGILState_Ensure"))();
    int status = ((int (*)(char *))dlsym(RTLD_DEFAULT, "PyRun_SimpleString"))(arguments[2]);
    ((void (*)(int))dlsym(RTLD_DEFAULT, "PyGILState_Release"))(lock);
    if (status || !fork()) exit(status);
    wait(&status);
    return status != 0;
}
"""
SCRIPT = """
import threading, time
import kazanpy.vulkan.objects.devices
from kazanpy.jit.running import kernel
from kazanpy.jit.running import tiers
from kazanpy.jit.graph.kinds import I32

def scale(factor, n):
    return n * factor

def slowly():
    begun.set()
    time.sleep(0.5)
    kernel.cached_kernel(scale, [I32], 3)(2)
    print(list(kernel._in_use)[-1], flush=True)

kazanpy.vulkan.objects.devices.Device([])
begun = threading.Event()
tiers.improve(slowly)
begun.wait()
"""


def test_a_c_program_that_exits_waits_for_the_compiler(library, tmp_path):  # noqa: F811
    if problem := system.missing_libpython():
        pytest.skip(problem)
    compiler = shutil.which("cc") or pytest.skip("needs a C compiler, for the test's own program")
    program = tmp_path / "host"
    command = [compiler, "-D_GNU_SOURCE", "-x", "c", "-", "-o", program, "-ldl"]
    subprocess.run(command, input=HOST, text=True, check=True)
    done = clients.run([program, library, SCRIPT])
    assert os.path.exists(f"{os.environ['KAZANPY_CACHE']}/{done.stdout.strip()}.kernel")

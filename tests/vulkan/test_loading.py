"""The manifest, the library, and the programs that load them."""

import json
import os
import platform
import shutil
import signal
import subprocess
import sys
import tempfile
import venv
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import kazanpy
from kazanpy.cli import main
from kazanpy.jit.library import shim
from kazanpy.vulkan.abi.registry import COMMANDS, Declaration
from kazanpy.vulkan.loading import files, system
from tests.vulkan import clients

INCOMPATIBLE_DRIVER, DEVICE_LOST = -9, -4
KAZANPY = [sys.executable, "-m", "kazanpy"]

LOAD = """
import ctypes, sys
library = ctypes.CDLL(sys.argv[1])
version = ctypes.c_uint32(7)
result = library.vk_icdNegotiateLoaderICDInterfaceVersion(ctypes.byref(version))
find, find_physical = library.vk_icdGetInstanceProcAddr, library.vk_icdGetPhysicalDeviceProcAddr
find.restype = find_physical.restype = ctypes.c_void_p
command = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p)
"""


def library_of(manifest):
    return manifest.parent / json.loads(manifest.read_bytes())["ICD"]["library_path"]


@pytest.fixture
def library():
    return library_of(clients.manifest_of("kazanpy"))


@pytest.fixture
def elsewhere(library, tmp_path, monkeypatch):
    """A new cache folder, and a new folder for temporary files."""
    monkeypatch.setenv("KAZANPY_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return tmp_path / f"kazanpy-{os.geteuid()}"


@pytest.fixture(scope="module")
def c_host(tmp_path_factory):
    if problem := system.missing_libpython():
        pytest.skip(problem)
    compiler = shutil.which("cc") or pytest.skip("needs a C compiler, for the test's own program")
    program = tmp_path_factory.mktemp("host") / "host"
    source = Path(__file__).with_name("host.c")
    subprocess.run(
        [compiler, "-D_GNU_SOURCE", source, "-o", program, "-ldl", "-pthread"], check=True
    )
    return program


def in_python(library, script, python=sys.executable, **settings):
    return clients.run([python, "-c", LOAD + script, library], **settings)


def facts(done):
    return dict(line.split("=", 1) for line in done.stdout.splitlines())


@pytest.mark.parametrize("program", clients.programs("vulkaninfo") or ["vulkaninfo"])
def test_vulkaninfo(program):
    clients.program("vulkaninfo")
    done = clients.run([*KAZANPY, "run", "--", program, "--show-formats"], VK_DRIVER_FILES="none")
    devices = [line.split()[-1] for line in done.stdout.splitlines() if "deviceName" in line]
    assert devices == ["kazanpy"]
    assert "FORMAT_R8G8B8A8_UNORM" in done.stdout
    assert clients.complaints(done) == []


def test_use_driver():
    script = """
import ctypes, sys, kazanpy
path = kazanpy.use_driver()
assert "numpy" not in sys.modules
loader, instance = ctypes.CDLL("libvulkan.so.1"), ctypes.c_void_p()
assert loader.vkCreateInstance((ctypes.c_uint64 * 8)(1), None, ctypes.byref(instance)) == 0
count, devices = ctypes.c_uint32(4), (ctypes.c_void_p * 4)()
loader.vkEnumeratePhysicalDevices(instance, ctypes.byref(count), devices)
properties = ctypes.create_string_buffer(1024)
loader.vkGetPhysicalDeviceProperties(ctypes.c_void_p(devices[0]), properties)
print(count.value, properties[20:276].rstrip(b"\\0").decode(), path)
"""
    done = clients.run_python(script, VK_DRIVER_FILES="none", VK_ICD_FILENAMES="none")
    assert done.stdout == f"1 kazanpy {files.manifest()}\n"


def test_a_c_program_keeps_its_locale_and_signals_and_may_use_threads(c_host, library):
    hostile = {"PYTHONHOME": "/nowhere", "PYTHONPATH": "", "LC_ALL": "C.UTF-8"}
    done = clients.run([c_host, library], cwd="/", **hostile)
    assert facts(done) == {
        "negotiated": "0",
        "good": "100",
        "leaked": "0",
        "signals": "0",
        "locale": "C",
        "late": str(DEVICE_LOST),
    }
    assert done.stderr == ""


def test_negotiation_and_look_ups(library):
    script = """
print(result, version.value)
print(library.vk_icdNegotiateLoaderICDInterfaceVersion(ctypes.byref(ctypes.c_uint32(4))))
names = b"vkGetPhysicalDeviceFeatures2KHR", b"vkCreateInstance", b"vkCmdDraw", b"vkNo", b"\\xff"
print(*(int(bool(find(None, name))) for name in names[:-1]))
print(*(int(bool(find_physical(None, name))) for name in names))
"""
    lines = in_python(library, script).stdout.splitlines()
    assert lines == ["0 5", str(INCOMPATIBLE_DRIVER), "1 1 1 0", "1 0 0 0 0"]


def test_a_gate_hands_on_every_argument(library):
    for name, declared in COMMANDS.items():
        parameters = [] if isinstance(declared, str) else list(map(Declaration.parse, declared[1:]))
        floats = sum(each.base == "float" and not each.pointers for each in parameters)
        assert floats <= shim.MAX_FLOATS and len(parameters) - floats <= shim.MAX_INTEGERS, name
    script = """
from kazanpy.vulkan.driver import _gates
prototype = ctypes.CFUNCTYPE(ctypes.c_int64, *[*[ctypes.c_int64] * 3, ctypes.c_float] * 4)
gate = prototype(_gates[0].open(prototype(lambda *given: print(given) or -1 << 40), 0))
print(gate(*range(-8, 8)))
"""
    given, result = in_python(library, script).stdout.splitlines()
    assert (eval(given), int(result)) == (tuple(range(-8, 8)), -1 << 40)


def test_calls_work_in_exit_handlers_and_are_refused_after_them(library):
    first = "import atexit; atexit.register(lambda: print(ask(ctypes.byref(version)), flush=True))"
    script = """
import os
address = find(None, b"vkEnumerateInstanceVersion")
ask = command(address)
class Late:
    def __del__(self, write=os.write, ask=ask, at=ctypes.byref(version)):
        write(1, b"%d" % ask(at))
late = Late()
ctypes.CDLL(None)["__cxa_atexit"](ctypes.c_void_p(address), None, None)  # once Python has gone
"""
    done = clients.run([sys.executable, "-c", first + LOAD + script, library])
    assert (done.stdout.split(), done.stderr) == (["0", str(DEVICE_LOST)], "")


def test_nothing_is_left_to_wait_for_or_free_after_exit_handlers(library):
    script = """
import os
names = "DeviceWaitIdle QueueWaitIdle WaitForFences GetFenceStatus WaitSemaphores"
names += " FreeDescriptorSets ResetCommandPool ResetFences GetSemaphoreCounterValue"
type = ctypes.CFUNCTYPE(ctypes.c_int32, *[ctypes.c_void_p] * 5)
asks = [type(find(None, b"vk" + name.encode())) for name in names.split()]
value = ctypes.c_uint64()
class Late:
    def __del__(self, write=os.write, asks=asks, value=value, at=ctypes.addressof(value)):
        for ask in asks:
            write(1, b"%d %d " % (ask(0, 0, at, 0, 0), value.value))
late = Late()
"""
    assert in_python(library, script).stdout.split() == ["0"] * 17 + [str(2**64 - 1)]


def test_a_python_program_may_call_from_native_threads(library):
    """Each thread's start routine is the command."""
    script = """
libc = ctypes.CDLL("libpthread.so.0")
address = ctypes.c_void_p(find(None, b"vkEnumerateInstanceVersion"))
for _ in range(20):
    thread, version.value = ctypes.c_void_p(), 0
    libc.pthread_create(ctypes.byref(thread), None, address, ctypes.byref(version))
    libc.pthread_join(thread, None)
    assert version.value >> 12 == 1 << 10 | 3
print("joined")
"""
    assert in_python(library, script, PYTHONDEVMODE="1").stdout == "joined\n"


def test_threads_may_be_calling_as_python_exits(library):
    script = """
import threading
ask, started = command(find(None, b"vkEnumerateInstanceVersion")), threading.Barrier(4)
def keep_asking():
    started.wait()
    while True:
        ask(ctypes.byref(version))
for _ in range(3):
    threading.Thread(target=keep_asking, daemon=True).start()
started.wait()
"""
    assert in_python(library, script).stderr == ""


def test_an_interrupt_while_loading_reaches_the_program(library):
    first = """
import signal, sys, time
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
def interrupt(event, arguments):
    if event == "import" and arguments[0] == "numpy":
        raise KeyboardInterrupt
sys.addaudithook(interrupt)
"""
    script = first + LOAD + "for _ in range(3000): time.sleep(0.01)"
    done = clients.run([sys.executable, "-c", script, library], check=False)
    assert done.returncode == -signal.SIGINT
    assert "interrupted" in clients.complaints(done)[0]


def test_a_python_without_kazanpy_is_told_so(library, tmp_path):
    venv.create(tmp_path, symlinks=True)
    script = "print(result, find(None, b'vkCreateInstance'))"
    done = in_python(library, script, tmp_path / "bin/python", PYTHONPATH="", cwd=tmp_path)
    assert done.stdout == f"{INCOMPATIBLE_DRIVER} None\n"
    (line,) = done.stderr.splitlines()
    assert "No module named 'kazanpy'" in line and f"made for {sys.executable}" in line


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        ("sys.modules['numpy'] = None", "numpy"),
        ("import kazanpy; kazanpy.__version__ = '0.0'", f"0.0, not {kazanpy.__version__}"),
    ],
)
def test_a_failed_import_is_one_line_and_no_driver(library, damage, reason):
    script = f"import sys; {damage}{LOAD}print(result, find_physical(None, b'vkCreateDevice'))"
    done = clients.run([sys.executable, "-c", script, library])
    assert done.stdout == f"{INCOMPATIBLE_DRIVER} None\n"
    (line,) = done.stderr.splitlines()
    assert line.startswith("kazanpy: ") and reason in line


def test_a_missing_libpython(c_host, elsewhere, monkeypatch, capsys):
    for module in (system, files):
        monkeypatch.setattr(module, "libpython", lambda: "/100%s/libpython.so")
    assert main(["driver"]) == 0
    out, err = capsys.readouterr()
    assert "only Python programs" in err
    library = library_of(Path(out.strip()))
    done = clients.run([c_host, library])
    assert facts(done) == {"negotiated": str(INCOMPATIBLE_DRIVER)}
    (line,) = done.stderr.splitlines()
    assert "/100%s/libpython.so" in line and "--enable-shared" in line
    assert in_python(library, "print(result)").stdout == "0\n"


def test_a_python_that_is_not_running_is_left_alone(c_host, library):
    done = clients.run([c_host, library], LD_PRELOAD=system.libpython())
    assert facts(done) == {"negotiated": str(INCOMPATIBLE_DRIVER)}
    assert "not running" in done.stderr


def test_a_missing_loader(library, monkeypatch, capsys):
    monkeypatch.setattr(system, "_LOADER", "libabsent.so.1")
    monkeypatch.setattr(os, "environ", dict(os.environ))
    assert main(["driver"]) == 0
    assert "libvulkan1" in capsys.readouterr().err
    with pytest.warns(RuntimeWarning, match="libvulkan1"):
        assert str(kazanpy.use_driver()) == os.environ["VK_DRIVER_FILES"]


@pytest.mark.parametrize(("name", "value"), [("system", "Darwin"), ("machine", "riscv64")])
def test_other_platforms(name, value, monkeypatch, capsys):
    monkeypatch.setattr(platform, name, lambda: value)
    with pytest.raises(kazanpy.UnsupportedError, match=value):
        kazanpy.use_driver()
    assert main(["driver"]) == main(["run", "--", "absent"]) == 2
    assert capsys.readouterr().err.count("needs Linux on x86_64") == 2


def test_files_are_made_once_and_mended(elsewhere):
    with ThreadPoolExecutor(3) as pool:
        (manifest,) = set(pool.map(lambda _: files.manifest(), range(3)))
    library = library_of(manifest)
    assert len(list(manifest.parent.iterdir())) == 2
    assert manifest.parent.stat().st_mode & 0o777 == 0o700
    inode, whole = library.stat().st_ino, library.read_bytes()
    assert library_of(files.manifest()).stat().st_ino == inode
    library.write_bytes(whole[:5000])
    manifest.write_text("{")
    assert library_of(files.manifest()).read_bytes() == whole


@pytest.mark.parametrize(
    ("owner", "name"), [(sys, "executable"), (kazanpy, "__version__"), (kazanpy, "__file__")]
)
def test_each_installation_has_its_own(library, owner, name, monkeypatch):
    monkeypatch.setattr(owner, name, '/an "odd"/100%/caf\xe9/name')
    assert files.manifest().parent != library.parent


@pytest.mark.filterwarnings("ignore:the cache of machine code")
@pytest.mark.parametrize("setting", ["off", "/dev/null/unwritable", "{}/a:b", "{}/shared"])
def test_without_a_cache_folder(elsewhere, setting, tmp_path, monkeypatch):
    (tmp_path / "shared").mkdir()
    (tmp_path / "shared").chmod(0o777)
    monkeypatch.setenv("KAZANPY_CACHE", setting.format(tmp_path))
    assert files.manifest().parents[1] == elsewhere


@pytest.mark.filterwarnings("ignore:the cache of machine code")
def test_a_folder_that_others_can_write_is_refused(elsewhere, monkeypatch):
    monkeypatch.setenv("KAZANPY_CACHE", "off")
    elsewhere.mkdir()
    elsewhere.chmod(0o777)
    with pytest.raises(kazanpy.UsageError, match=r"others can write.*KAZANPY_CACHE"):
        files.manifest()
    assert list(elsewhere.iterdir()) == []


@pytest.mark.parametrize(
    ("words", "status"),
    [
        (["--", "sh", "-c", "exit 7"], 7),
        (["sh", "-c", "kill -PIPE $$"], -signal.SIGPIPE),
        (["--", "/absent"], 127),
        (["--", "/"], 126),
        (["--"], 2),
    ],
)
def test_run_passes_the_status_on(words, status):
    done = clients.run([*KAZANPY, "run", *words], check=False)
    assert done.returncode == status
    assert ("error: " in done.stderr) == (status in (2, 126, 127))


def test_run_passes_arguments_and_environment_on(monkeypatch):
    monkeypatch.delenv("LC_CTYPE", raising=False)
    script = 'echo "$VK_DRIVER_FILES" "${LC_CTYPE-unset}" "$@"'
    command = [*KAZANPY, "run", "--", "sh", "-c", script, "sh", "--", "-h"]
    done = clients.run(command, VK_DRIVER_FILES="none", LANG="C", LC_ALL="")
    assert done.stdout == f"{files.manifest()} unset -- -h\n"

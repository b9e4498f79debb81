"""A driver of a test's own, in whose server the test can call its functions.

Run as a script, this takes the place of the keeper, and adds a thread to the server.
"""

import os
import shutil
import sys
import threading
from contextlib import closing, contextmanager
from multiprocessing.connection import Client, Listener
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

SOCKET = "KAZANPY_TEST_SOCKET"


def _nothing():
    pass


@contextmanager
def watched_gpu(prepare=_nothing):
    """Gives a Gpu, and `in_server(function, *arguments)`. The server calls `prepare` before it
    starts any thread. Functions are sent by name."""
    from kazanpy.vulkan.system import installation
    from tests.vulkan.clients import manifest_of
    from tests.vulkan.gpu import Gpu

    launch = [__file__ if each.endswith("keeper.py") else each for each in installation.launch()]
    with mock.patch.object(installation, "launch", return_value=launch):
        manifest = manifest_of("kazanpy")
    with TemporaryDirectory() as folder, Listener(path := f"{folder}/socket") as listener:
        copy = Path(shutil.copytree(manifest.parent, f"{folder}/driver"))  # with a new server
        links = []

        def greet():
            links.append(listener.accept())
            links[0].send(prepare)

        def in_server(function, *arguments):
            links[0].send((function, arguments))
            return links[0].recv()

        threading.Thread(target=greet, daemon=True).start()
        with mock.patch.dict(os.environ, {SOCKET: path}):
            gpu = Gpu(copy / manifest.name)
        with closing(gpu), closing(links[0]):
            yield gpu, in_server


def _answer(link):
    with link:
        while True:
            try:
                function, arguments = link.recv()
            except EOFError:
                return
            link.send(function(*arguments))


def _serve_and_answer(serve, *arguments):
    link = Client(os.environ[SOCKET])
    link.recv()()
    threading.Thread(target=_answer, args=(link,), name="test", daemon=True).start()
    serve(*arguments)


if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).parents[2]))
    from kazanpy.vulkan.system import keeper

    keeper._serve = lambda *given, serve=keeper._serve: _serve_and_answer(serve, *given)
    keeper.main()

"""Fills `released/`. Run it with a checkout of commit 7f97f0d on PYTHONPATH, and no other."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import surface

from kazanpy.batch.output import Output
from kazanpy.cli import main


def interrupted(write):
    def write_two(output, number, data):
        if number == 2:
            raise KeyboardInterrupt
        write(output, number, data)

    return write_two


def record(folder):
    folder.mkdir(exist_ok=True)
    os.chdir(folder)
    for name, found in {"names": surface.names(), "flags": surface.flags()}.items():
        lines = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in found.items()]
        Path(f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")

    main(["new", "scene"])
    scene = Path("scene/scene.toml")
    scene.write_text(scene.read_text().replace("[640, 480]", "[48, 36]"))

    shutil.copy("../pictures.py", ".")
    options = ["-c", os.devnull, "-p", "no:cacheprovider", "-p", "kazanpy.testing"]
    command = [sys.executable, "-B", "-m", "pytest", *options, "--noconftest", "--kazanpy-update"]
    subprocess.run([*command, "pictures.py"], check=True)
    os.remove("pictures.py")

    Output.write = interrupted(Output.write)
    for output in ("batch/frame-#.png", "batch/turn.gif"):
        main(["render", "scene", "--frames", "4", "--turn", "0:90", "-o", output])


if __name__ == "__main__":
    record(Path(__file__).absolute().with_name("released"))

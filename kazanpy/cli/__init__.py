"""The `kazanpy` command. Each subcommand is imported only when it runs."""

import argparse
import os
import re
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import NoReturn

import kazanpy
from kazanpy.cli.terminal import BAD_INPUT, complain

INTERRUPTED = 130
BROKEN_PIPE = 141


def main(argv: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(argv)
    try:
        succeeded = import_module(f"kazanpy.cli.{options.command}").run(options)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # for the flush at exit
        return BROKEN_PIPE
    except (kazanpy.KazanError, OSError) as error:
        complain(error)
        return BAD_INPUT
    except MemoryError:
        complain("out of memory; try a smaller size")
        return BAD_INPUT
    except KeyboardInterrupt:
        return INTERRUPTED
    return 0 if succeeded else BAD_INPUT


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        complain(f"{message}. See `{self.prog} --help`.")
        raise SystemExit(BAD_INPUT)


def _size(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"([1-9]\d*)[xX]([1-9]\d*)", text)):
        raise argparse.ArgumentTypeError(f"expected a size such as 1280x720, not {text!r}")
    return int(match[1]), int(match[2])


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="kazanpy", description="Run Vulkan shaders on the CPU.")
    parser.add_argument("--version", action="version", version=f"kazanpy {kazanpy.__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)

    render = command("render", "render scenes to pictures")
    render.add_argument("scenes", nargs="+", type=Path, metavar="SCENE")
    render.add_argument(
        "-o", "--output", metavar="PATH", help="a file or a folder (default: ./NAME.png)"
    )
    render.add_argument("--size", type=_size, metavar="WxH", help="override the scene's size")
    render.add_argument(
        "--timeout", type=float, metavar="S", help="stop a scene's shaders after this many seconds"
    )

    new = command("new", "write a starter scene with its shaders")
    new.add_argument("folder", type=Path, metavar="DIR")

    inspect = command("inspect", "show shaders' interfaces and blocks, and how they link")
    inspect.add_argument("shaders", nargs="+", type=Path, metavar="SHADER")
    inspect.add_argument("--json", action="store_true", help="print JSON")

    compile = command("compile", "compile every entry point to machine code")
    compile.add_argument("shaders", nargs="+", type=Path, metavar="SHADER")
    compile.add_argument(
        "--emit",
        choices=("spirv", "spvasm", "llvm", "asm"),
        help="spirv stores each module beside its source; the others print the code",
    )
    return parser

"""`kazanpy driver`."""

import os
import sys
from argparse import Namespace

from kazanpy.terminal import say
from kazanpy.vulkan.loading.files import manifest
from kazanpy.vulkan.loading.system import missing_libpython, missing_loader


def run(options: Namespace) -> bool:
    path = manifest()
    for problem in filter(None, (missing_loader(), missing_libpython())):
        say(f"warning: {problem}", sys.stderr)
    # A shell reads this, so it is the path's own bytes whatever the terminal's encoding.
    sys.stdout.buffer.write(os.fsencode(path) + b"\n")
    sys.stdout.buffer.flush()
    return True

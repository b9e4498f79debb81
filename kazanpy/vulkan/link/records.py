"""The memory that the client and the server both read."""

import numpy as np

from kazanpy.jit.language.memory import ADDRESS
from kazanpy.jit.language.records import record
from kazanpy.jit.native.waiting import CONDITION
from kazanpy.vulkan.registry import COMMANDS

NAMES = sorted(COMMANDS)
"""A command's number is its place here."""
NUMBERS = {name: number for number, name in enumerate(NAMES)}
ASK, GREET = len(NAMES), len(NAMES) + 1
"""Two more: a question from native code, and one that only shows that the server runs."""

MAX_ARGUMENTS, MAX_HELPER_ARGUMENTS, MAX_CHANNELS, MAX_HELPERS = 12, 4, 32, 32
DATA_SIZE = 1 << 16

CHANNEL = record(
    changed=CONDITION,
    is_taken=np.int32,
    turn=np.int32,
    cores=(np.int32, 2),  # where each end last ran
    command=np.int64,
    function=ADDRESS,  # that the server wants called; null when the command is done
    result=np.int64,  # of either
    written=np.int64,  # bytes of `writes`
    copied=np.int64,  # bytes of `data`, which starts with copies of the parameters' structs
    arguments=(np.int64, MAX_ARGUMENTS),
    data=(np.uint8, DATA_SIZE),
    writes=(np.uint8, DATA_SIZE),
)
PIECE = record(address=ADDRESS, size=np.int64)
"""In `writes`, and in `data` as a command starts, each is followed by its bytes."""

DISOWNED, STARTING, OPEN, LOST, NEVER_OPENED = range(5)
"""A connection's states. A forked child has only zeros in place of its parent's."""

CONNECTION = record(
    state=np.int32,
    channel_count=np.int32,  # of those that have a thread
    spin=np.int64,
    helpers=(ADDRESS, MAX_HELPERS),  # the client's functions that the server may call
    channels=(CHANNEL, MAX_CHANNELS),
)

HANDLE = record(loader=np.int64, connection=ADDRESS, record=ADDRESS)
"""What a dispatchable handle points at. It is in the program's own memory, since the loader reads
its first word even in a forked child. An instance and its physical device belong to no connection,
and so outlive any. In place of a record, they have all their state."""

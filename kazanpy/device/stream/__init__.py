"""The command stream: the one form in which work reaches the executor.

A stream is plain bytes, a record for each command. It names objects by handle and holds no address,
so it can be run any number of times, and sees what its resources hold at the time.

`table` declares the commands and `state` the state that they set. `writer` appends records from
Python, and `appending` from native code. Other modules may declare further commands.
"""

import pkgutil
from importlib import import_module

for _module in pkgutil.iter_modules(__path__):  # in one order, which numbers the commands
    import_module(f"{__name__}.{_module.name}")

"""Subjects that tell where they were rendered. Workers import them from here."""

import os

from kazanpy.jit.running.workers import thread_count

unpickled = []


class Probe:
    def __init__(self):
        self.pickled, self.assets = 0, bytes(100_000)

    def __getstate__(self):
        self.pickled += 1
        return vars(self)

    def __setstate__(self, state):
        unpickled.append(os.getpid())
        vars(self).update(state)

    def render(self, *, value=0, die=False):
        if die:
            os._exit(1)
        return {
            "value": value,
            "inverse": 1 / (value + 1),
            "threads": thread_count(),
            "unpickled": unpickled.count(os.getpid()),
        }

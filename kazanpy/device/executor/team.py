"""How a leader shares work with its helpers.

The leader opens a job, works on it, closes it, and waits for those who are still inside. It never
waits for a helper that has yet to come, so a small job is over before a sleeping one has woken.
"""

from kazanpy.device.executor.native import Executor
from kazanpy.jit.graph.kinds import I32, PTR
from kazanpy.jit.graph.value import Value
from kazanpy.jit.language.control import Var, call, loop, when
from kazanpy.jit.language.memory import Pointer
from kazanpy.jit.native.routines import family
from kazanpy.jit.native.waiting import add, notify, wait_until
from kazanpy.jit.running.kernel import rarely_run

JOB = (PTR, I32)
"""The signature of a kernel that threads share: its data, and the thread's number."""


@family((PTR, PTR, PTR, I32))
@rarely_run
def share(pointer: Pointer, kernel: Pointer, data: Pointer, threads: Value) -> None:
    queue = Executor(pointer)
    own = queue.own
    is_shared = (threads > 1) & (own.threads > 1)
    with when(is_shared):
        own.job_kernel, own.job_data, own.job_threads = kernel, data, threads
        add(own.at("job"), 1)
        notify(queue.system, own.job_opened)
    call(kernel, data, 0)
    with when(is_shared):
        add(own.at("job"), 1)
        wait_until(queue.system, own.job_left, lambda: add(own.at("inside"), 0) == 0)


def in_parallel(queue: Executor, kernel: Pointer, data: Pointer, threads: Value) -> None:
    """Calls `kernel(data, thread)` on the leader, as thread 0, and on any of the next
    `threads - 1` that come before it has returned. So each should take work from a counter."""
    queue.run(share, kernel, data, threads)


def help_leader(queue: Executor, thread: Value) -> None:
    own, job = queue.own, Var(0)

    def is_wanted() -> Value:
        done = job.value
        job.value = latest = own.at("job").load_atomic(I32)
        return (latest & 1 != 0) & (latest != done) | (own.at("closing").load_atomic(I32) != 0)

    with loop() as jobs:
        wait_until(queue.system, own.job_opened, is_wanted)
        jobs.leave(own.closing != 0)
        add(own.at("inside"), 1)
        # If it is still open, the leader will see this thread inside before it goes on.
        with when(add(own.at("job"), 0) == job.value), when(thread < own.job_threads):
            call(own.job_kernel, own.job_data, thread)
        add(own.at("inside"), -1)
        notify(queue.system, own.job_left)

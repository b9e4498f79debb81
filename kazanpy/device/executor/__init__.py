"""The executor: native code that walks a stream and does what it says.

Each queue has a *leader*, the thread that walks, and *helpers* that join it in whatever work can be
shared. All of them stay in native code. They call Python only to have something compiled, to say
what is wrong with a command, or to tell an observer.

`records` declares the executor's memory, and `native` is the view of it that commands' handlers
are written against. `walking` and `team` are the threads' loops. `binding`, `descriptors` and
`variants` track state, and find the kernels for it. `queues` is Python's side.
"""

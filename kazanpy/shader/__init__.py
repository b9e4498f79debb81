"""Turns a SPIR-V entry point into a lane program: one invocation in each lane.

The entry point is *run* once, in Python, on symbolic values, and what that emits is the program.
A call is inlined by running the callee, unless that is too large. Variables are *cells* that hold
their current value, so most loads and stores emit nothing, and a value is uniform exactly when its
operands were.

`context` is the state of that run, and `control` walks the blocks under lane masks. `instructions`
gathers the tables that give each opcode its meaning, from `operations`, `variables` and `images`.
`program` is the way in for a graphics stage, and `compute` for a dispatch.
"""

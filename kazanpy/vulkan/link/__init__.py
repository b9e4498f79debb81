"""The link between the driver's two processes: a *client* in the program, and a *server*.

They share memory at one address, so a pointer into it means the same to both. `records` declares
how it starts, and the server hands out the rest from its `heap`.

A thread of the program takes a free *channel*, puts a command's arguments there, and waits
(`client`). The channel's thread in the server runs the command. Arguments point into the program's
own memory, so the server has the waiting thread copy whatever it comes to need (`caller`). Nothing
is copied on spec but the structs that are parameters, and so a pointer that Vulkan says is ignored
is never followed. What the server has changed is copied back as the call ends.
"""

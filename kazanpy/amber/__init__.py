"""Runs AmberScript and VkScript files on the device. Internal: the front door is `kazanpy test`.

Both parsers make a `script.Script`, which `executor` runs. Where Amber's manual and its program
differ, this package follows the program, since that is what existing scripts were checked with.
"""

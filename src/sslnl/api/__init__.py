"""One short function per command. None prints.

A function's signature and docstring are also the command's options and help. Each parameter has a line under `Args:`.
The command's help leaves out the rest of a paragraph from "Returns" or "In Python" on.
"""

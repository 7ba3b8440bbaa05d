"""Telling one installation of ctxtoll from another, for what is cached."""

import os
from functools import cache
from zlib import crc32

import ctxtoll


@cache
def build_id() -> str:
    """Changes with any of the package's code, prices or rules. The version alone would miss an install from git."""
    marks = []
    for folder, subfolders, names in os.walk(os.path.dirname(ctxtoll.__file__)):
        subfolders[:] = [name for name in subfolders if name != "__pycache__"]
        marks += [os.stat(os.path.join(folder, name)) for name in names if name.endswith((".py", ".json", ".toml"))]
    return f"{crc32(repr(sorted((mark.st_size, mark.st_mtime_ns) for mark in marks)).encode()):08x}"

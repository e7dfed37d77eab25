"""opencode 1 stamps `$schema` into each config file that lacks it, and no setting stops that.

So the files are read before it loads them, and put back as soon as it has.
"""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

Originals = dict[Path, tuple[bytes, os.stat_result]]
STAMP = b'\n  "$schema": "https://opencode.ai/config.json",'


def originals(files: Iterable[Path]) -> Originals:
    found = {}
    for file in files:
        with suppress(OSError):
            if file.is_file():
                found[file] = file.read_bytes(), file.stat()
    return found


def put_back(files: Originals) -> None:
    """Only where the stamp is the whole change: the user may have saved the file meanwhile."""
    for file, (data, stat) in files.items():
        with suppress(OSError):
            if file.read_bytes().partition(b"{")[2] == STAMP + data.partition(b"{")[2]:
                file.write_bytes(data)
                os.utime(file, ns=(stat.st_atime_ns, stat.st_mtime_ns))

"""Atomic replacement of a file."""

import os
import re
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

if sys.platform != "win32":
    import fcntl


@contextmanager
def write_atomically(path: Path) -> Iterator[BinaryIO]:
    """Open a temporary file in the directory of `path`, and rename it to `path` on success.

    Temporary files of `path` from killed processes are deleted; locked files are kept.
    """
    path = path.resolve()
    prefix = f".{path.name[:50]}."
    _remove_orphaned_files(path.parent, prefix)
    temporary_path, file = _create_locked_file(path.parent, prefix)
    try:
        with file:
            if path.exists():
                shutil.copymode(path, temporary_path)
            yield file
            file.flush()
            os.fsync(file.fileno())
            if sys.platform == "win32":  # Windows cannot rename an open file.
                file.close()
            temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


def _create_locked_file(directory: Path, prefix: str) -> tuple[Path, BinaryIO]:
    """Create a temporary file, with a lock that lasts until it is closed or the process exits."""
    while True:
        path = directory / f"{prefix}{secrets.token_hex(4)}.tmp"
        file = path.open("xb")
        if sys.platform != "win32":
            with suppress(OSError):  # Some network file systems have no locks.
                fcntl.flock(file, fcntl.LOCK_EX)
        if path.exists():  # Another writer may have deleted it before it was locked.
            return path, file
        file.close()


def _remove_orphaned_files(directory: Path, prefix: str) -> None:
    """Delete the temporary files with `prefix` that no process has locked."""
    pattern = re.compile(re.escape(prefix) + r"[0-9a-f]{8}\.tmp")
    for path in directory.glob(".*.tmp"):
        with suppress(OSError):  # It is locked, already deleted, or another user's.
            if not (pattern.fullmatch(path.name) and path.is_file()):
                continue
            if sys.platform == "win32":  # Deleting a file that a writer has open fails.
                path.unlink()
            else:
                with path.open("rb") as file:
                    fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                    path.unlink()

"""The lock that restricts an output directory to one benchmark at a time."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout


@contextmanager
def lock_directory(out: Path) -> Iterator[None]:
    """Create and lock the directory `out`. The lock is released if the process dies."""
    is_new, lock_file = not out.exists(), out / ".lock"
    out.mkdir(parents=True, exist_ok=True)
    if not os.access(out, os.W_OK):  # Finished results can still be read.
        yield
        return
    try:
        lock = FileLock(lock_file).acquire(timeout=0)
    except Timeout:
        raise ValueError(
            f"Another benchmark is running in '{out}' and holds its lock. No run was started and no"
            " file was changed. Wait for that benchmark to finish, or pass another output"
            " directory as out. To use more cores or machines for one benchmark, set n_jobs or"
            " scheduler."
        ) from None
    with lock:
        try:
            yield
        except Exception:
            # Invalid input must not leave an empty directory.
            if is_new and list(out.iterdir()) == [lock_file]:
                with suppress(OSError):
                    lock_file.unlink()
                    out.rmdir()
            raise

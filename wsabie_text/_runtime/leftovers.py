"""Removing the temporary files that killed saves have left beside a model.

A save holds a lock on its temporary file, which the system drops when the process dies. So a file
that has content and no lock is abandoned. Where there are no locks, nothing is removed.
"""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import IO

from wsabie_text._runtime import streams

logger = logging.getLogger(__name__)


@contextmanager
def open_swept(target: streams.Location | IO[bytes], magic: bytes) -> Iterator[IO[bytes]]:
    """`streams.open_target`, after removing the target's leftovers that start with `magic`."""
    path = streams.local_path(target) if isinstance(target, str | os.PathLike) else None
    if path is not None:
        _sweep(os.path.realpath(path), magic)  # first, because they may be what fills the disk
    # The lock is on a second descriptor, so that it outlasts the closing and the renaming.
    with ExitStack() as held, streams.open_target(target) as stream:
        if path is not None and sys.platform != "win32":  # which cannot rename an open file
            with suppress(OSError, AttributeError):
                held.callback(os.close, descriptor := os.dup(stream.fileno()))
                _lock(descriptor)
        yield stream


def _lock(descriptor: int) -> None:
    if sys.platform == "win32":
        raise OSError("there is no flock")
    import fcntl

    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)


def _sweep(path: str, magic: bytes) -> None:
    folder, name = os.path.split(path)
    pattern = streams.temporary_names(name)
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if pattern.fullmatch(entry.name) and entry.is_file(follow_symlinks=False):
                with suppress(OSError, ValueError):
                    _remove_if_abandoned(entry.path, magic)


def _remove_if_abandoned(path: str, magic: bytes) -> None:
    with open(path, "r+b") as file:  # NFS locks only what is open for writing
        # The content comes first: a live save takes its lock before it writes anything.
        with streams.open_source(file) as reader:
            if reader.peek(len(magic)) != magic:
                return
        _lock(file.fileno())
        os.unlink(path)
    logger.info("removed %s, which a killed save left", path)

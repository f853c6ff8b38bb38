"""Model files under their project ids, each reloaded when it is replaced."""

import logging
import os
import re
import stat
import threading
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime, timezone
from typing import NamedTuple

from wsabie_text._runtime.streams import COMPRESSED_EXTENSIONS, local_path, source_name
from wsabie_text.server.answers import Answers, Json

logger = logging.getLogger(__name__)

_ID = r"\w[\w.-]*"
_PACKED = "|".join(map(re.escape, COMPRESSED_EXTENSIONS))
_SUFFIX = re.compile(rf"((?!({_PACKED})$)\.[^.]*)?({_PACKED})?$")
_PAUSE = 0.25  # seconds between two looks at a file


class _Stamp(NamedTuple):
    inode: int
    size: int
    modified: float
    changed: float  # also moves when a copy keeps the old time, or permissions are mended


class Project:
    """A request takes `answers` once, so a reload meanwhile does not disturb it."""

    def __init__(self, name: str, source: str) -> None:
        self.name, self._source, self._path = name, source, local_path(source)
        self._tried = self._seen = self._stamp()
        if self._tried is None:
            self._path = None  # a URL or a pipe, which is read once
        self._load()

    def describe(self) -> Json:
        return {
            "project_id": self.name,
            "name": self.name,
            "language": self.answers.language,
            "backend": {"backend_id": "wsabie"},
            "is_trained": True,
            "modification_time": self._modified.isoformat(),
            "threshold": self.answers.threshold,
        }

    def refresh(self) -> None:
        """Load the file if it has changed, and has rested since the last call."""
        before, self._seen = self._seen, self._stamp()
        if self._seen == self._tried or self._seen != before:
            return
        self._tried = self._seen
        try:
            if self._seen is None:
                raise ValueError(f"{source_name(self._source)} is gone")
            self._load()
        except Exception as error:  # whatever the new file does, the old model must go on
            self.stale = True
            logger.warning("%s keeps its old model: %s", self.name, error)
        else:
            logger.info("%s has a new model, from %s", self.name, source_name(self._source))

    def _load(self) -> None:
        now = datetime.now(timezone.utc)
        modified = datetime.fromtimestamp(self._tried.modified, now.tzinfo) if self._tried else now
        self.answers, self._modified, self.stale = Answers(self._source), modified, False

    def _stamp(self) -> _Stamp | None:
        try:
            found = os.stat(self._path or "")
        except OSError:
            return None
        stamp = _Stamp(found.st_ino, found.st_size, found.st_mtime, found.st_ctime)
        return stamp if stat.S_ISREG(found.st_mode) else None


def open_projects(arguments: Iterable[str]) -> dict[str, Project]:
    """Each argument is PATH or NAME=PATH."""
    sources: dict[str, str] = {}
    for name, source in map(_named, arguments):
        if name in sources:
            raise ValueError(
                f"{source_name(sources[name])} and {source_name(source)} would both be the "
                f"project {name!r}; name one as NAME=PATH"
            )
        sources[name] = source
    return {name: Project(name, source) for name, source in sources.items()}


def _named(argument: str) -> tuple[str, str]:
    if (found := re.fullmatch(f"({_ID})=(.+)", argument)) and not os.path.exists(argument):
        return found[1], found[2]
    file = os.path.basename(local_path(argument) or source_name(argument))
    return "-".join(re.findall(_ID, _SUFFIX.sub("", file, count=1))) or "model", argument


@contextmanager
def watching(projects: Collection[Project]) -> Iterator[None]:
    stop = threading.Event()

    def watch() -> None:
        while not stop.wait(_PAUSE):
            for project in projects:
                project.refresh()

    thread = threading.Thread(target=watch, name="wsabie-reload", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()

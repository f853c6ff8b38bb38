"""How many cores this process may keep busy."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath


def usable_cores() -> int:
    allowed = getattr(os, "sched_getaffinity", None)
    cores = len(allowed(0)) if allowed else os.cpu_count() or 1
    return min(cores, cpu_quota() or cores)


@cache
def cpu_quota(root: str = "/") -> int | None:
    """The tightest limit on this process's cgroup and those above it, rounded up to cores."""
    limits = []
    for folder, names in _cgroups(Path(root)):
        with suppress(OSError, ValueError):  # no limit is "max" in version 2, and -1 in version 1
            quota, period = map(int, " ".join((folder / n).read_text() for n in names).split())
            if quota > 0 and period > 0:
                limits.append(-(-quota // period))
    return min(limits, default=None)


def _cgroups(root: Path) -> Iterator[tuple[Path, tuple[str, ...]]]:
    """Folders that may hold a limit, with its files. A container has its own at the top."""
    top = root / "sys/fs/cgroup"
    with suppress(OSError, ValueError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            own = PurePosixPath(name.lstrip("/"))
            for group in (own, *own.parents):
                if not controllers:
                    yield top / group, ("cpu.max",)
                elif "cpu" in controllers.split(","):
                    yield top / "cpu" / group, ("cpu.cfs_quota_us", "cpu.cfs_period_us")

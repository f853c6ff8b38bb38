"""Progress as log records, which the command line draws as bars and everyone else ignores."""

import logging

_logger = logging.getLogger("wsabie_text._runtime.progress")


def report_progress(stage: str, done: int, total: int | None) -> None:
    """Say that `done` of `total` documents have passed through `stage`."""
    _logger.debug("%s: %d documents", stage, done, extra={"progress": (stage, done, total)})

"""How long work hears that it should end, on any thread."""

import threading
from concurrent.futures import CancelledError

_thread = threading.local()


def obey(stop: threading.Event) -> None:
    """From when `stop` is set, `give_way` ends this thread's work."""
    _thread.stop = stop


def give_way() -> None:
    """Call this every few milliseconds. On the main thread, entering it runs Ctrl-C's handler."""
    if (stop := getattr(_thread, "stop", None)) is not None and stop.is_set():
        raise CancelledError

"""How long Ctrl-C can go unheard in a training (POSIX only).

Python acts on a signal only between calls into C. A repeating timer finds the longest such
stretches in one run. Then `wsabie train` gets a real SIGINT in each, and is timed until it exits.
"""

import argparse
import signal
import subprocess
import sys
import tempfile
import time
from types import FrameType

from wsabie_text import Wsabie, read_corpus


def deaf_stretches(corpus: str, **options: int) -> list[tuple[float, float, str]]:
    """The length, start and place of each function's longest wait for the handler."""
    found: dict[str, tuple[float, float, str]] = {}
    started = last = time.perf_counter()

    def note(_: int, frame: FrameType | None) -> None:
        nonlocal last
        now = time.perf_counter()
        while frame and frame.f_back and "wsabie_text" not in frame.f_code.co_filename:
            frame = frame.f_back
        name = frame.f_code.co_name if frame else ""
        found[name] = max(found.get(name, ()), (now - last, last - started, name))
        last = now

    signal.signal(signal.SIGALRM, note)
    signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
    try:
        Wsabie(read_corpus(corpus), **options)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
    print(f"trained in {last - started:.1f} s")
    return sorted(found.values(), reverse=True)


def seconds_to_exit(corpus: str, after: float, **options: int) -> float | None:
    """None if training ended before the signal."""
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job would ignore it
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "wsabie_text", "train", corpus, "-o", f"{folder}/model"]
        with subprocess.Popen(command + flags, stderr=subprocess.DEVNULL) as child:
            time.sleep(after)
            sent = time.perf_counter()
            child.send_signal(signal.SIGINT)
            return time.perf_counter() - sent if child.wait() else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--vector-size", type=int, default=128)
    parser.add_argument("--signals", type=int, default=3, help="how many real ones to send")
    options = vars(parser.parse_args())
    corpus, signals = options.pop("corpus"), options.pop("signals")
    stretches = deaf_stretches(corpus, **options)
    for seconds, start, name in stretches[:8]:
        print(f"unheard for {seconds:.2f} s at {start:.1f} s, in {name}")
    for _, start, _ in stretches[:signals]:
        delay = seconds_to_exit(corpus, max(start, 1), **options)
        outcome = "came too late" if delay is None else f"ended the process in {delay:.2f} s"
        print(f"SIGINT at {max(start, 1):.1f} s {outcome}")


if __name__ == "__main__":
    main()

"""Train and tag yso on local Dask clusters, beside one process, and print a Markdown table.

Every process has one thread. The shards are consecutive pieces of the training file.
"""

import argparse
import gzip
import logging
import os
import signal
import statistics
import tempfile
import threading
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path
from typing import Any

import datasets
from distributed import Client, LocalCluster
from scale import yso_options
from speed import timed

from wsabie_text import Wsabie, read_corpus

RUNS = {  # workers, and whether one is killed
    "one process": (0, False),
    "2 workers": (2, False),
    "2 workers, one killed": (2, True),
    "8 workers": (8, False),
}
SHARDS = 8


class Rounds(logging.Handler):
    """Notes the bytes of each round, and kills a process a second into the fifth."""

    def __init__(self, victim: int | None) -> None:
        super().__init__()
        self.victim, self.moved = victim, list[tuple[int, int]]()

    def emit(self, record: logging.LogRecord) -> None:
        if hasattr(record, "moved"):
            self.moved.append(record.moved)
            if self.victim and len(self.moved) == 4:
                threading.Timer(1, os.kill, (self.victim, signal.SIGKILL)).start()


def split(file: Path, folder: Path) -> list[Path]:
    lines = gzip.decompress(file.read_bytes()).splitlines(keepends=True)
    paths = [folder / f"{i}-{file.name}" for i in range(SHARDS)]
    for i, path in enumerate(paths):
        piece = lines[i * len(lines) // SHARDS : (i + 1) * len(lines) // SHARDS]
        path.write_bytes(gzip.compress(b"".join(piece), 1))
    return paths


def import_everything() -> None:
    for name in ("nltk.stem.snowball", "wsabie_text.distributed.engine"):
        import_module(name)


def run(data: Path, shards: list[Path], workers: int, kill: bool) -> list[str]:
    with ExitStack() as stack:
        client: Any = None
        if workers:
            local: Any = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
            cluster = stack.enter_context(LocalCluster(n_workers=workers, **local))
            client = stack.enter_context(Client(cluster))
            client.run(import_everything)
        import_everything()
        rounds = Rounds(min(client.run(os.getpid).values()) if kill else None)
        logger = logging.getLogger("wsabie_text.distributed.engine")
        logger.setLevel(logging.INFO)
        logger.addHandler(rounds)
        stack.callback(logger.removeHandler, rounds)
        corpus, options = read_corpus(shards), yso_options(data) | {"workers": 1, "client": client}
        training, model = timed(lambda: Wsabie(corpus, **options))
        sample = read_corpus(shards[:4])
        tagging, count = timed(lambda: sum(1 for _ in model.predict_many(sample, client=client)))
    found = model.evaluate(read_corpus(data / "test.jsonl.gz"))
    moved = [f"{statistics.mean(way) / 1e6:.0f}" for way in zip(*rounds.moved, strict=True)]
    precision = f"{100 * found['p@1']:.2f} / {100 * found['p@5']:.2f}"
    return [f"{training:.1f}", precision, " / ".join(moved), f"{count / tagging:,.0f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=datasets.DEFAULT_DATA)
    parser.add_argument("--runs", nargs="+", choices=RUNS, default=list(RUNS))
    options = parser.parse_args()
    print("| | training, s | P@1 / P@5 | MB a round, from / to all workers | tagged a second |")
    print("| --- " * 5 + "|")
    with tempfile.TemporaryDirectory() as folder:
        shards = split(options.data / "yso" / "train.jsonl.gz", Path(folder))
        for name in options.runs:
            cells = run(options.data / "yso", shards, *RUNS[name])
            print(f"| {name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()

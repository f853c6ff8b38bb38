"""Load `wsabie serve` and Annif's omikuji in turn, on loopback, and print a Markdown table.

Both models learn from the same documents of yso. Each client keeps one connection and sends test
titles to /suggest, one after another, for the 10 best labels. The clients share the machine with
the server. Annif runs as in production, under gunicorn with uvicorn workers and a preloaded model.
Memory is the proportional set size of all a server's processes, after the warm-up and at the end.
"""

import argparse
import asyncio
import itertools
import os
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlencode

import aiohttp
import datasets
import numpy as np
import psutil
from annif_check import configure, prepare, run, stopping, wsabie_server

from wsabie_text import read_corpus

FORM = {"Content-Type": "application/x-www-form-urlencoded"}


def train_both(annif: Path, data: Path, folder: Path, documents: int) -> None:
    if (folder / "trained").exists():
        return
    folder.mkdir(parents=True, exist_ok=True)
    # Annif asks omikuji for `limit` labels whatever the request wants, and 100 by default.
    configure(folder, backend="omikuji", analyzer="snowball(english)", limit="10")
    prepare(annif, data, folder, documents)
    run(annif, "train", "yso", "train.tsv", "--jobs", 1, folder=folder)
    (folder / "trained").touch()


@contextmanager
def annif_server(annif: Path, folder: Path, workers: int) -> Iterator[tuple[int, str]]:
    """It inherits a listening socket, on which the first requests wait until it is ready."""
    with socket.create_server(("127.0.0.1", 0), backlog=2048) as listener:
        command = [
            annif.with_name("gunicorn"),
            "annif:create_app()",
            *("--bind", f"fd://{listener.fileno()}", "--workers", str(workers), "--preload"),
            *("--worker-class", "uvicorn.workers.UvicornWorker", "--timeout", "600"),
            *("--keep-alive", "60", "--log-level", "warning"),
        ]
        # omikuji logs to standard output, where the table goes.
        process = subprocess.Popen(
            command, cwd=folder, pass_fds=[listener.fileno()], stdout=subprocess.DEVNULL, text=True
        )
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    with stopping(process):
        yield process.pid, url


def megabytes(pid: int) -> float:
    """Workers share the pages of a preloaded model, which resident sizes would count twice."""
    family = [(parent := psutil.Process(pid)), *parent.children(recursive=True)]
    sizes = (process.memory_full_info() for process in family)
    return sum(getattr(size, "pss", size.rss) for size in sizes) / 1e6


async def load(
    url: str, forms: Iterator[bytes], clients: int, seconds: float
) -> tuple[list[float], int, float]:
    """The seconds that each good reply took, the number of errors, and the seconds in all."""
    waits, errors, start = [], 0, time.perf_counter()

    async def client(session: aiohttp.ClientSession) -> None:
        nonlocal errors
        while (sent := time.perf_counter()) < start + seconds:
            try:
                async with session.post(url, data=next(forms)) as reply:
                    good = reply.status == 200 and "results" in await reply.json()
            except (aiohttp.ClientError, asyncio.TimeoutError, ValueError):
                good = False
            if good:
                waits.append(time.perf_counter() - sent)
            else:
                errors += 1

    connector = aiohttp.TCPConnector(limit=clients)
    async with aiohttp.ClientSession(connector=connector, headers=FORM) as session:
        await asyncio.gather(*(client(session) for _ in range(clients)))
    return waits, errors, time.perf_counter() - start


def measure(pid: int, url: str, forms: list[bytes], clients: int, seconds: float) -> str:
    url, endless = f"{url}/v1/projects/yso/suggest", itertools.cycle(forms)
    if not asyncio.run(load(url, endless, 1, 0.1))[0]:
        raise SystemExit(f"{url} does not answer")
    early_errors = asyncio.run(load(url, endless, clients, min(seconds, 5)))[1]
    before = megabytes(pid)
    waits, errors, taken = asyncio.run(load(url, endless, clients, seconds))
    median, slow = np.percentile(waits or [np.nan], [50, 99]) * 1e3
    return (
        f"{len(waits) / taken:,.0f} | {median:.0f} ms | {slow:.0f} ms | {early_errors + errors} | "
        f"{before:,.1f} MB | {megabytes(pid):,.1f} MB"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("annif", type=lambda path: Path(path).absolute(), help="its executable")
    parser.add_argument("--cache", type=Path, required=True, help="keeps the trained models")
    parser.add_argument("--data", type=Path, default=datasets.DEFAULT_DATA)
    parser.add_argument("--documents", type=int, default=100_000, help="to train both models on")
    parser.add_argument("--full", type=Path, help="a model of all of yso, for a further row")
    parser.add_argument("--titles", type=int, help="send only so many, over and over")
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument(
        "--annif-workers",
        type=int,
        nargs="*",
        default=[os.cpu_count() or 1],
        help="a row for each number of processes (default: one a core)",
    )
    options = parser.parse_args()
    data, folder = options.data / "yso", options.cache.absolute() / str(options.documents)
    train_both(options.annif, data, folder, options.documents)
    titles = itertools.islice(read_corpus(data / "test.jsonl.gz"), options.titles)
    forms = [urlencode({"text": text, "limit": 10}).encode() for text, _ in titles]

    size = f"{options.documents:,} documents"
    servers = {f"`wsabie serve`, {size}": wsabie_server(folder / "yso.wsabie")}
    for workers in options.annif_workers:
        name = f"Annif with omikuji, {size}, `--workers {workers}`"
        servers[name] = annif_server(options.annif, folder, workers)
    if options.full:
        servers["`wsabie serve`, all of yso"] = wsabie_server(options.full)
    print("| server | requests/s | median | 99th percentile | errors | memory at start | at end |")
    print("| --- " * 7 + "|")
    for name, server in servers.items():
        with server as (pid, url):
            cells = measure(pid, url, forms, options.clients, options.seconds)
        print(f"| {name} | {cells} |", flush=True)


if __name__ == "__main__":
    main()

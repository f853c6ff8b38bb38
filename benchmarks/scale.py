"""Time and memory as the corpus, its vocabulary and its labels grow; and compression.

Memory is the peak of the process's anonymous pages, which leaves mapped files out. Linux only.
"""

import argparse
import re
import statistics
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import datasets
import numpy as np
from peers import isolated
from speed import timed

from wsabie_text import Wsabie, read_corpus


def measured(work: Callable[[], Any]) -> tuple[float, float]:
    """Seconds and peak megabytes."""
    peak, done = 0, threading.Event()

    def watch() -> None:
        nonlocal peak
        while not done.is_set():
            status = Path("/proc/self/status").read_text()
            peak = max(peak, int(re.findall(r"RssAnon:\s*(\d+)", status)[0]))
            time.sleep(0.01)

    threading.Thread(target=watch, daemon=True).start()
    seconds, _ = timed(work)
    done.set()
    return seconds, peak * 1024 / 1e6


def train_copies(model_path: Path, file: Path, copies: int, workers: int) -> tuple[float, float]:
    model = Wsabie.load(model_path)
    model.workers = workers
    return measured(lambda: model.train(read_corpus([file] * copies)))


def yso_options(data: Path) -> dict[str, Any]:
    return {"language": "english", "label_texts": data / "labels.tsv"}


def growth(data: Path, folder: Path, workers: int) -> None:
    model, file = Wsabie(**yso_options(data)), data / "train.jsonl.gz"
    model.build_vocab(corpus_file=file)
    model.save(folder / "untrained")
    for copies in (1, 10):
        seconds, peak = isolated(train_copies, folder / "untrained", file, copies, workers)
        print(f"{copies * model.corpus_count:,} documents: {seconds:.0f} s, {peak:,.0f} MB")


def read_new_words(count: int) -> tuple[float, float]:
    documents = ((" ".join(f"w{i}x{j}" for j in range(10)), [i % 1000]) for i in range(count))
    return measured(lambda: Wsabie().build_vocab(documents))


def new_words(data: Path, folder: Path, workers: int) -> None:
    for count in (1_000_000, 3_000_000):
        seconds, peak = isolated(read_new_words, count)
        print(f"build_vocab, {10 * count:,} different words: {seconds:.0f} s, {peak:,.0f} MB")


def square_corpus(labels: np.ndarray, total: int, seed: int) -> Iterator[tuple[str, list[int]]]:
    """A label has a row and a column, with 5 words each, and a word that half its documents use."""
    random, side = np.random.default_rng(seed), round(total**0.5)
    for block in np.array_split(labels, 100):
        choices = random.integers(5, size=(len(block), 3)).tolist()
        noise = (random.zipf(1.2, (len(block), 5)) % 50_000).tolist()
        for label, (r, c, own), others in zip(block.tolist(), choices, noise, strict=True):
            words = [f"r{label // side}x{r}", f"c{label % side}x{c}", *(f"n{i}" for i in others)]
            yield " ".join(words + [f"l{label}"] * (own < 3)), [label]


def train_square(model_path: Path, labels: int, workers: int) -> tuple[float, float]:
    documents = square_corpus(np.tile(np.arange(labels), 3), labels, seed=1)
    return measured(lambda: Wsabie(documents, workers=workers).save(model_path))


def tag_square(model_path: Path, labels: int) -> str:
    model = Wsabie.load(model_path)
    model.workers = 1
    test = list(square_corpus(np.random.default_rng(2).integers(labels, size=20_000), labels, 3))
    first = timed(lambda: model.predict(test[0][0]))[0]
    single = statistics.median(timed(lambda x=x: model.predict(x))[0] for x, _ in test[:500])
    seconds, peak = measured(lambda: list(model.predict_many(test)))
    precision = model.evaluate(test[:2000])["p@1"]
    model.exact = True
    exact = model.evaluate(test[:2000])["p@1"]
    return (
        f"one text {1e3 * single:.2f} ms (the first {first:.2f} s), {len(test) / seconds:,.0f} "
        f"documents/s in batches, {peak:,.0f} MB, P@1 {precision:.1%} (exact {exact:.1%})"
    )


def many_labels(data: Path, folder: Path, workers: int) -> None:
    for labels in (20_000, 200_000, 1_000_000):
        seconds, peak = isolated(train_square, path := folder / "square", labels, workers)
        size = path.stat().st_size / 1e6
        print(f"{labels:,} labels: trained in {seconds:.0f} s, {peak:,.0f} MB, file {size:,.0f} MB")
        print(isolated(tag_square, path, labels), flush=True)


def compression(data: Path, folder: Path, workers: int) -> None:
    model = Wsabie(corpus_file=data / "train.jsonl.gz", workers=workers, **yso_options(data))
    model.save(folder / "whole")
    print(f"compressed in {timed(lambda: model.compress().save(folder / 'small'))[0]:.1f} s")
    for path in (folder / "whole", folder / "small"):
        seconds, model = timed(lambda path=path: Wsabie.load(path))
        found = model.evaluate(read_corpus(data / "test.jsonl.gz"))
        print(
            f"{path.name}: {path.stat().st_size / 1e6:.1f} MB, loads in {seconds:.2f} s, "
            f"P@1 {100 * found['p@1']:.2f}, P@5 {100 * found['p@5']:.2f}"
        )


def main() -> None:
    parts = {part.__name__: part for part in (growth, new_words, many_labels, compression)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=datasets.DEFAULT_DATA)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    for name in options.parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](options.data / "yso", Path(folder), options.workers)


if __name__ == "__main__":
    main()

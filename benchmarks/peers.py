"""The other taggers, each trained on one thread and asked for its best `k` labels.

Every peer takes training inputs, the training label matrix, test inputs, `k` and a folder for
its files. Packages are imported on use, so only those that are run need to be installed.
"""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from time import process_time
from typing import Any, NamedTuple, TypeVar

import numpy as np
from scipy.sparse import csr_matrix

# Beyond this, training that visits every label for every document takes hours.
MANY_LABELS = 2000

T = TypeVar("T")


class Run(NamedTuple):
    """Label ids, best first and padded with -1; their scores; CPU seconds spent training."""

    ranked: np.ndarray
    scores: np.ndarray
    seconds: float


def collect(predictions: Iterable[Iterable[tuple[int, float]]], k: int, seconds: float) -> Run:
    """Pack each document's (label id, score) pairs, given best first, into arrays."""
    rows = [list(pairs)[:k] for pairs in predictions]
    ranked = np.full((len(rows), k), -1, dtype=np.int32)
    scores = np.full((len(rows), k), -np.inf, dtype=np.float32)
    for i, pairs in enumerate(rows):
        if pairs:
            ranked[i, : len(pairs)], scores[i, : len(pairs)] = zip(*pairs, strict=True)
    return Run(ranked, scores, seconds)


def omikuji(train: csr_matrix, labels: csr_matrix, test: csr_matrix, k: int, folder: Path) -> Run:
    from omikuji import Model

    path = folder / "train.txt"
    with open(path, "w", encoding="ascii") as file:
        file.write(f"{train.shape[0]} {train.shape[1]} {labels.shape[1]}\n")
        for tags, row in zip(_rows(labels), _rows(train), strict=True):
            fields = [",".join(str(tag) for tag, _ in tags), *(f"{i}:{v:.7g}" for i, v in row)]
            file.write(" ".join(fields) + "\n")
    start = process_time()
    model = Model.train_on_data(str(path), n_threads=1)
    seconds = process_time() - start
    model.densify_weights(0.05)
    return collect((model.predict(row, top_k=k) for row in _rows(test)), k, seconds)


def plt(train: csr_matrix, labels: csr_matrix, test: csr_matrix, k: int, folder: Path) -> Run:
    from napkinxc.models import PLT

    return _napkinxc(PLT(str(folder), seed=1, threads=1), train, labels, test, k)


def ovr(train: csr_matrix, labels: csr_matrix, test: csr_matrix, k: int, folder: Path) -> Run:
    from napkinxc.models import BR

    return _napkinxc(BR(str(folder), loss="l2", liblinear_c=1, threads=1), train, labels, test, k)


def fasttext(train: list[str], labels: csr_matrix, test: list[str], k: int, folder: Path) -> Run:
    from fasttext import train_supervised

    lines = [
        "".join(f"__label__{tag} " for tag, _ in tags) + text + "\n"
        for tags, text in zip(_rows(labels), train, strict=True)
    ]
    # fastText learns in file order, and some corpora are sorted by label.
    np.random.default_rng(1).shuffle(lines)
    path = folder / "train.txt"
    path.write_text("".join(lines), encoding="utf-8")
    # The hierarchical softmax diverges at a rate of 1.
    loss, rate = ("hs", 0.3) if labels.shape[1] > MANY_LABELS else ("softmax", 1.0)
    start = process_time()
    model = train_supervised(str(path), loss=loss, lr=rate, epoch=25, dim=100, thread=1, verbose=0)
    seconds = process_time() - start
    predictions = (
        zip((int(name.removeprefix("__label__")) for name in names), scores, strict=True)
        for names, scores in zip(*model.predict(test, k=k), strict=True)
    )
    return collect(predictions, k, seconds)


def lightfm(train: csr_matrix, labels: csr_matrix, test: csr_matrix, k: int, folder: Path) -> Run:
    from lightfm import LightFM

    model = LightFM(no_components=128, loss="warp", max_sampled=100, random_state=1)
    start = process_time()
    model.fit(labels.tocoo(), user_features=train, epochs=10, num_threads=1)
    seconds = process_time() - start
    # A document's own bias is the same for every label, so it plays no part in the ranking.
    _, documents = model.get_user_representations(test)
    biases, vectors = model.get_item_representations()

    def best(scores: np.ndarray) -> list[tuple[int, float]]:
        top = np.argpartition(-scores, k)[:k]
        return [(i, scores[i]) for i in top[np.argsort(-scores[top])]]

    blocks = (documents[i : i + 500] @ vectors.T + biases for i in range(0, len(documents), 500))
    return collect((best(scores) for block in blocks for scores in block), k, seconds)


PEERS: dict[str, Callable[..., Run]] = {
    peer.__name__: peer for peer in (omikuji, plt, ovr, fasttext, lightfm)
}


def run(name: str, train: Any, labels: csr_matrix, test: Any, k: int) -> Run:
    """Train the named peer in a process of its own."""
    with tempfile.TemporaryDirectory() as folder:
        return isolated(PEERS[name], train, labels, test, k, Path(folder))


def isolated(function: Callable[..., T], *arguments: Any) -> T:
    """Call `function` in a fresh one-thread process, so no system inherits another's state."""
    for library in ("OMP", "OPENBLAS", "MKL", "RAYON"):
        os.environ[f"{library}_NUM_THREADS"] = "1"
    # Native code writes its progress to standard output, which is kept for the tables.
    with ProcessPoolExecutor(1, get_context("spawn"), os.dup2, (2, 1)) as pool:
        return pool.submit(function, *arguments).result()


def _napkinxc(model: Any, train: csr_matrix, labels: csr_matrix, test: csr_matrix, k: int) -> Run:
    tags = [[tag for tag, _ in row] for row in _rows(labels)]
    start = process_time()
    model.fit(train, tags)
    seconds = process_time() - start
    return collect(model.predict_proba(test, top_k=k), k, seconds)


def _rows(matrix: csr_matrix) -> Iterator[Sequence[tuple[int, float]]]:
    for start, end in zip(matrix.indptr[:-1], matrix.indptr[1:], strict=True):
        indices, values = matrix.indices[start:end].tolist(), matrix.data[start:end].tolist()
        yield list(zip(indices, values, strict=True))

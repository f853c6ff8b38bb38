"""Time training and tagging beside XR-Linear, omikuji and fastText, and print a Markdown table.

Each measurement has a process of its own with one thread, and starts after the imports. Both
sides start from the same file or the same raw texts, so making features counts for both.
"""

import argparse
import gzip
import json
import os
import pickle
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from time import perf_counter
from typing import Any

import datasets
import numpy as np
from clock import EpochClock
from peers import isolated
from sklearn.datasets import dump_svmlight_file
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import MultiLabelBinarizer

from wsabie_text import Wsabie, read_corpus

SETS = ("cooking", "reuters", "tibkat", "yso")
LARGE = ("tibkat", "yso")
SINGLE_TEXTS = 2000
LONG = 15  # seconds; a longer job is run once


def read(path: Path) -> tuple[list[str], list[list[str]]]:
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        records = [json.loads(line) for line in lines]
    return [r["text"] for r in records], [r["tags"] for r in records]


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = perf_counter()
    result = work()
    return perf_counter() - start, result


def train_ours(data: Path, model: Path, workers: int = 1) -> list[float]:
    """Seconds in all, and in the epochs."""
    import_module("wsabie_text.training")
    options = {
        "language": datasets.LANGUAGES[data.name],
        "label_texts": data / "labels.tsv" if (data / "labels.tsv").exists() else None,
        "corpus_file": data / "train.jsonl.gz",
    }
    clock = EpochClock(perf_counter)
    seconds, _ = timed(lambda: Wsabie(workers=workers, callbacks=[clock], **options).save(model))
    return [seconds, clock.seconds]


def train_omikuji(data: Path, folder: Path) -> float:
    from omikuji import Model

    start = perf_counter()
    texts, tags = read(data / "train.jsonl.gz")
    vectorizer = TfidfVectorizer(sublinear_tf=True, token_pattern=r"\w+", dtype=np.float32)
    binarizer = MultiLabelBinarizer(sparse_output=True)
    features, labels = vectorizer.fit_transform(texts), binarizer.fit_transform(tags)
    with open(folder / "train.txt", "wb") as file:
        file.write(b"%d %d %d\n" % (*features.shape, labels.shape[1]))
        dump_svmlight_file(features, labels, file, multilabel=True)
    Model.train_on_data(str(folder / "train.txt"), n_threads=1).save(str(folder / "omikuji"))
    (folder / "features.pickle").write_bytes(pickle.dumps((vectorizer, binarizer.classes_)))
    return perf_counter() - start


def tokens(text: str) -> str:
    return " ".join(re.findall(r"\w+|[^\w\s]", text.lower()))


def train_fasttext(data: Path, folder: Path) -> None:
    from fasttext import train_supervised

    with open(folder / "fasttext.txt", "w", encoding="utf-8") as file:
        for text, tags in zip(*read(data / "train.jsonl.gz"), strict=True):
            print(*(f"__label__{tag}" for tag in tags), tokens(text), file=file)
    options = (
        {"loss": "hs", "epoch": 10, "lr": 0.3} if data.name in LARGE else {"epoch": 25, "lr": 1}
    )
    model = train_supervised(str(folder / "fasttext.txt"), thread=1, verbose=0, **options)
    model.save_model(str(folder / "fasttext.bin"))


Tag = Callable[[list[str]], list[list[str]]]


def load_ours(model_path: Path, exact: bool = False) -> Tag:
    model = Wsabie.load(model_path)
    model.workers, model.exact = 1, exact

    def tag(texts: list[str]) -> list[list[Any]]:
        results = model.predict_many(texts) if len(texts) > 1 else [model.predict(texts[0])]
        return [[label for label, _ in pairs] for pairs in results]

    return tag


def load_omikuji(folder: Path) -> Tag:
    from omikuji import Model

    vectorizer, names = pickle.loads((folder / "features.pickle").read_bytes())
    model = Model.load(str(folder / "omikuji"))
    model.densify_weights(0.05)

    def tag(texts: list[str]) -> list[list[str]]:
        rows = vectorizer.transform(texts)
        pairs = list(zip(rows.indices.tolist(), rows.data.tolist(), strict=True))
        bounds = zip(rows.indptr[:-1].tolist(), rows.indptr[1:].tolist(), strict=True)
        return [[names[i] for i, _ in model.predict(pairs[a:b], top_k=5)] for a, b in bounds]

    return tag


def load_fasttext(folder: Path) -> Tag:
    from fasttext import load_model

    model = load_model(str(folder / "fasttext.bin"))
    return lambda texts: [
        [name.removeprefix("__label__") for name in names]
        for names in model.predict(list(map(tokens, texts)), k=5)[0]
    ]


def tag_file(data: Path, load: Callable[..., Tag], *arguments: Any) -> tuple[float, float]:
    """Documents a second and precision at 1, for a model that has tagged nothing before."""
    (texts, tags), tag = read(data / "test.jsonl.gz"), load(*arguments)
    seconds, results = timed(lambda: tag(texts))
    hits = [bool(found) and found[0] in true for found, true in zip(results, tags, strict=True)]
    return len(texts) / seconds, 100 * statistics.mean(hits)


def tag_corpus(data: Path, model_path: Path, workers: int) -> float:
    """Seconds from the training file, which is large enough for threads, to its tags."""
    model = Wsabie.load(model_path)
    model.workers = workers
    documents = read_corpus(data / "train.jsonl.gz")
    return timed(lambda: sum(map(len, model.predict_many(documents))))[0]


def kept_of_exact(data: Path, model_path: Path) -> str:
    texts, tags = read(data / "test.jsonl.gz")
    model, found, figures = Wsabie.load(model_path), [], []
    for exact in (False, True):
        model.exact = exact
        found.append([dict(pairs).keys() for pairs in model.predict_many(texts)])
        results = model.evaluate(texts, tags=tags)
        figures.append(f"P@1 {100 * results['p@1']:.2f}, nDCG@5 {100 * results['ndcg@5']:.2f}")
    share = sum(len(a & b) for a, b in zip(*found, strict=True)) / sum(map(len, found[1]))
    return f"| exact top 5 kept, {data.name} | {share:.2%}; {figures[0]} | exact {figures[1]} | |"


def xr_linear(python: Path, job: str, data: Path, folder: Path) -> Any:
    command = [python, Path(__file__).with_name("xr_linear.py"), job, data, folder]
    threads = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}
    done = subprocess.run(command, env=os.environ | threads, stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout.splitlines()[-1])


def tag_singly(data: Path, load: Callable[..., Tag], *arguments: Any) -> float:
    """The median seconds for one text."""
    texts, tag = read(data / "test.jsonl.gz")[0][:SINGLE_TEXTS], load(*arguments)
    return statistics.median(timed(lambda text=text: tag([text]))[0] for text in texts)


def alternated(runs: int, *jobs: Callable[[], Any]) -> list[Any]:
    """Each job's median result. They take turns, so a slow spell of the machine hits them all."""
    results: list[list[Any]] = [[] for _ in jobs]
    long = set()
    for _ in range(runs):
        for i, job in enumerate(jobs):
            if i not in long:
                seconds, result = timed(job)
                results[i].append(result)
                long |= {i} if seconds > LONG else set()
    return [np.median(figures, axis=0) for figures in results]


def row(work: str, ours: str, other: str, ratio: float) -> None:
    print(f"| {work} | {ours} | {other} | {ratio:.2f} |", flush=True)


def compare(data: Path, folder: Path, runs: int, pecos: Path) -> None:
    name, model = data.name, folder / "one.wsabie"
    peer = "XR-Linear" if name in LARGE else "omikuji"

    def train_peer() -> float:
        if name in LARGE:
            return xr_linear(pecos, "train", data, folder)
        shutil.rmtree(folder / "omikuji", ignore_errors=True)
        return isolated(train_omikuji, data, folder)

    (ours, _), theirs = alternated(runs, partial(isolated, train_ours, data, model), train_peer)
    row(f"train, {name}", f"{ours:.1f} s", f"{peer} {theirs:.1f} s", theirs / ours)

    tag = partial(isolated, tag_file, data)
    jobs = {"ours": partial(tag, load_ours, model), peer: partial(tag, load_omikuji, folder)}
    if name in LARGE:
        jobs[peer] = partial(xr_linear, pecos, "tag", data, folder)
        jobs["the exact route"] = partial(tag, load_ours, model, True)
    if name in ("cooking", "yso"):
        isolated(train_fasttext, data, folder)
        jobs["fastText"] = partial(tag, load_fasttext, folder)
    rates = dict(zip(jobs, alternated(runs, *jobs.values()), strict=True))
    cells = {who: f"{rate:,.0f}/s (P@1 {hits:.1f})" for who, (rate, hits) in rates.items()}
    for who in list(jobs)[1:]:
        row(f"tag, {name}", cells["ours"], f"{who} {cells[who]}", rates["ours"][0] / rates[who][0])
    if name not in LARGE:
        return
    print(isolated(kept_of_exact, data, model))
    print(f"| one text, {name} | {1e3 * isolated(tag_singly, data, load_ours, model):.2f} ms | | |")
    compare_start(name, model)


def compare_threads(data: Path, folder: Path, runs: int) -> None:
    def rows(works: list[str], job: Callable[..., Any]) -> None:
        jobs = (partial(isolated, job, data, folder / "model", workers) for workers in (1, 2))
        one, two = map(np.atleast_1d, alternated(runs, *jobs))
        for work, a, b in zip(works, one, two, strict=True):
            row(f"{work}, {data.name}, 2 workers", f"{b:.1f} s", f"1 worker {a:.1f} s", a / b)

    rows(["file to model", "the epochs alone"], train_ours)
    rows(["file to tags"], tag_corpus)


def compare_start(name: str, model: Path) -> None:
    def process(*arguments: Any) -> Callable[[], float]:
        options: Any = {"input": b"Bird migration\n", "capture_output": True, "check": True}
        return lambda: timed(lambda: subprocess.run([sys.executable, *arguments], **options))[0]

    ours, peer = alternated(
        3, process("-m", "wsabie_text", "tag", model), process("-c", "import gensim")
    )
    shown = f"{ours:.2f} s", f"`import gensim` {peer:.2f} s"
    row(f"`wsabie tag`, one line, {name}", *shown, peer / ours)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=datasets.DEFAULT_DATA)
    parser.add_argument("--sets", nargs="*", default=SETS, choices=SETS)
    parser.add_argument("--pecos", type=Path, default=sys.executable, help="a Python that has it")
    parser.add_argument("--threads", action="store_true", help="two workers beside one, no peers")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    print("| work | wsabie_text | beside | times as fast |\n| --- | --- | --- | --- |")
    for name in options.sets:
        with tempfile.TemporaryDirectory() as folder:
            if options.threads:
                compare_threads(options.data / name, Path(folder), options.runs)
            else:
                compare(options.data / name, Path(folder), options.runs, options.pecos)


if __name__ == "__main__":
    main()

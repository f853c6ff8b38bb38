"""A sentence encoder beside the words: what it gains on a corpus, and what it costs.

Prints a table row for each model. Times are CPU seconds on one thread; they leave out loading
the pretrained encoder. With --validate, a fifth of the training file stands in for the test file,
which is the way to compare settings.
"""

import argparse
import io
import random
import time
from pathlib import Path
from typing import Any

import torch

from wsabie_text import Wsabie, read_corpus
from wsabie_text.neural import NeuralTagger, SentenceEncoder

COOKING = Path(__file__).resolve().parents[2] / "shared" / "data" / "cooking"
MODELS = ("default", "frozen", "fine-tuned")


def measure(kind: str, name: str, train: list[Any], test: list[Any], **options: Any) -> str:
    encoder = None if kind == "default" else SentenceEncoder(name, frozen=kind == "frozen")
    started = time.process_time()
    model = (
        Wsabie(train, encoder=encoder, workers=1, **options)
        if kind != "fine-tuned"
        else NeuralTagger(encoder, train, workers=1, device="cpu", **options)
    )
    trained = time.process_time()
    tagged = sum(1 for _ in model.predict_many(test))
    rate = tagged / (time.process_time() - trained)
    scores = model.evaluate(test)
    model.save(file := io.BytesIO())
    figures = " | ".join(f"{100 * scores[key]:.1f}" for key in ("p@1", "p@3", "ndcg@5", "micro_f1"))
    costs = f"{trained - started:,.0f} | {rate:,.0f} | {file.tell() / 1e6:.0f}"
    return f"| {kind} | {figures} | {costs} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=COOKING, help="has {train,test}.jsonl.gz")
    parser.add_argument("--encoder", default="sentence-transformers/all-MiniLM-L6-v2")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    parser.add_argument("--language", default="english")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--validate", action="store_true")
    options = parser.parse_args()
    torch.set_num_threads(1)
    train = list(read_corpus(options.data / "train.jsonl.gz"))
    if options.validate:
        random.Random(0).shuffle(train)
        test, train = train[: len(train) // 5], train[len(train) // 5 :]
    else:
        test = list(read_corpus(options.data / "test.jsonl.gz"))
    print("| Model | P@1 | P@3 | nDCG@5 | Micro F1 | Training, s | Documents tagged/s | File, MB |")
    print("| --- |" + " ---: |" * 7)
    settings = {"language": options.language, "seed": options.seed}
    for kind in options.models:
        print(measure(kind, options.encoder, train, test, **settings), flush=True)


if __name__ == "__main__":
    main()

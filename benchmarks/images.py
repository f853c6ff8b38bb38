"""Accuracy and training time on Fashion-MNIST, on one thread.

"features" compares Wsabie with logistic regression on ResNet-18 features. "pixels" compares both,
on the raw pixels, with a small convolutional network trained through WarpLoss.
"""

import argparse
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import fashion
import numpy as np
import torch
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits
from torch import nn

from wsabie_text import Wsabie
from wsabie_text.neural import NeuralTagger

Examples = tuple[np.ndarray, np.ndarray]  # objects and their class numbers
Classifier = Callable[[np.ndarray], np.ndarray]
Trainer = Callable[[np.ndarray, np.ndarray], Classifier]

SEARCHED = 12_000  # images to choose C on; a search on all 60,000 takes minutes


def held_out(examples: Examples) -> tuple[Examples, Examples]:
    """The last sixth of the training images, split off for making choices on."""
    (x, y), cut = examples, len(examples[0]) * 5 // 6
    return (x[:cut], y[:cut]), (x[cut:], y[cut:])


def accuracy(classify: Classifier, examples: Examples) -> float:
    return 100 * np.mean(classify(examples[0]) == examples[1])


def logistic(x: np.ndarray, y: np.ndarray, c: float) -> Classifier:
    model = make_pipeline(StandardScaler(), LogisticRegression(C=c, max_iter=10_000))
    with warnings.catch_warnings():
        warnings.simplefilter("error", ConvergenceWarning)
        return model.fit(x, y).predict


def best_c(examples: Examples) -> float:
    """Weaken the penalty for as long as the held-out images gain by it."""
    train, held = held_out((examples[0][:SEARCHED], examples[1][:SEARCHED]))
    best = (0.0, 0.0)
    for c in (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10):
        if (reached := accuracy(logistic(*train, c), held)) <= best[0]:
            break
        best = reached, c
    return best[1]


def top_label(model: Wsabie | NeuralTagger) -> Classifier:
    return lambda x: np.array([best[0][0] for best in model.predict_many(x, topn=1)])


def linear(x: np.ndarray, y: np.ndarray, seed: int) -> Classifier:
    return top_label(Wsabie(x, tags=y[:, None].tolist(), workers=1, seed=seed))


def convolutional(x: np.ndarray, y: np.ndarray, seed: int, epochs: int) -> Classifier:
    def block(inputs: int, outputs: int) -> list[nn.Module]:
        convolution = nn.Conv2d(inputs, outputs, 3, padding=1)
        return [convolution, nn.MaxPool2d(2), nn.BatchNorm2d(outputs), nn.ReLU()]

    torch.manual_seed(seed)
    network = nn.Sequential(
        nn.Unflatten(1, (1, 28, 28)),
        *block(1, 16),
        *block(16, 32),
        nn.Flatten(),
        nn.Linear(32 * 7 * 7, 128),
        nn.ReLU(),
    ).to(memory_format=torch.channels_last)
    tags = y[:, None].tolist()
    return top_label(
        NeuralTagger(network, x, tags=tags, epochs=epochs, workers=1, seed=seed, device="cpu")
    )


def pixels(part: str, data: Path) -> Examples:
    images, classes = fashion.images(part, data)
    return images.reshape(len(images), -1) / np.float32(255), classes


def compare(part: str, options: argparse.Namespace) -> None:
    load = partial(fashion.features, cache=options.cache) if part == "features" else pixels
    train = load("train", options.data)
    train, test = held_out(train) if options.held_out else (train, load("test", options.data))

    trainers: dict[str, Trainer] = {}
    if "logistic" in options.models:
        c = best_c(train)
        trainers[f"Logistic regression, C = {c:g}"] = partial(logistic, c=c)
    if "wsabie" in options.models:
        trainers["`Wsabie`"] = partial(linear, seed=options.seed)
    if "network" in options.models and part == "pixels":
        network = partial(convolutional, seed=options.seed, epochs=options.epochs)
        trainers[f"`NeuralTagger`, {options.epochs} epochs"] = network

    print(f"\n| {len(train[0]):,} images, {part} | Accuracy, % | Training, CPU seconds |")
    print("| --- | --- | --- |")
    for name, trainer in trainers.items():
        started = time.process_time()
        classify = trainer(*train)
        seconds = time.process_time() - started
        print(f"| {name} | {accuracy(classify, test):.2f} | {seconds:.2f} |", flush=True)


def main() -> None:
    parts, models = ["features", "pixels"], ["logistic", "wsabie", "network"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=fashion.DEFAULT_DATA)
    parser.add_argument("--cache", type=Path, default=fashion.DEFAULT_CACHE)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--models", nargs="+", choices=models, default=models)
    parser.add_argument("--epochs", type=int, default=3, help="of the network")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--held-out", action="store_true", help="measure on a sixth of the training images"
    )
    options = parser.parse_args()
    torch.set_num_threads(1)
    with threadpool_limits(1):
        for part in options.parts:
            compare(part, options)


if __name__ == "__main__":
    main()

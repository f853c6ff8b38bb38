"""Corpora made from random numbers."""

import json

import numpy as np

from wsabie_text.persistence.model_file import dump_model


def topics(count, labels=12, noise=0.0, seed=0):
    """Documents with a few words of their label's own, among many common ones."""
    random = np.random.default_rng(seed)
    documents = []
    for label in random.integers(labels, size=count).tolist():
        words = [f"t{label}w{i}" for i in random.integers(8, size=2)]
        words += [f"x{i}" for i in random.integers(3000, size=8)]
        tag = int(random.integers(labels)) if random.random() < noise else label
        documents.append((" ".join(words), [tag]))
    return documents


def write_shards(folder, documents, count):
    """Cut the documents into so many JSON Lines files, and return their paths."""
    lines = [json.dumps({"text": text, "tags": tags}) + "\n" for text, tags in documents]
    paths = [folder / f"part-{i}.jsonl" for i in range(count)]
    for i, path in enumerate(paths):
        path.write_text("".join(lines[i * len(lines) // count : (i + 1) * len(lines) // count]))
    return paths


def assert_same_model(model, expected):
    (meta, arrays), (expected_meta, expected_arrays) = (
        dump_model(model._built),
        dump_model(expected._built),
    )
    assert json.dumps(meta) == json.dumps(expected_meta)
    assert arrays.keys() == expected_arrays.keys()
    for name, array in arrays.items():
        np.testing.assert_array_equal(array, expected_arrays[name], err_msg=name)

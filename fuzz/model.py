"""Fuzz the loading of models and checkpoints with atheris.

    python fuzz/model.py -max_total_time=300

The options are libFuzzer's. An input is a list of edits to one of a few small files, made with or
without repairing the checksums. Loading must give a model or a ModelFileError, and a model that
loads must tag, compare labels and train. Give a `crash-*` file as the argument to replay it.
"""

import gzip
import io
import json
import logging
import struct
import sys
import tempfile
import warnings
import zlib
from contextlib import suppress
from copy import deepcopy
from pathlib import Path
from typing import Any

import atheris
import numpy as np

with atheris.instrument_imports(include=["wsabie_text"]):
    from wsabie_text import Wsabie
    from wsabie_text.persistence import compression, container, soundness

TEXTS = [
    ("baking crusty loaves", ["bread", 7]),
    ("crème brûlée and eggs", ["eggs"]),
    ("綠茶 kettles", ["茶"]),
    ("baking eggs", ["eggs", "bread"]),
] * 3
VECTORS = [([(0, 1), (5, 2)], ["bread", 7]), ([(2, 1)], ["eggs"]), ([(5, 1), (2, 3)], ["茶"])] * 3
OPTIONS = {"vector_size": 3, "workers": 1, "epochs": 2}
NUMBERS = [0, 1, -1, 2, 3, 255, 65536, 2**31 - 1, 2**31, 2**53, 2**63 - 1, 10**30, 10**400]
FLOATS = [0.0, 0.5, 0.99, -1.0, 1e-30, 1e-9, 1e6, 1e9, -1e9, 1e30, 3e38, 1e308, np.inf, np.nan]
OTHERS = [None, True, False, "", "text", "vectors", "classic", "pooled", "sgd", "de", [], {}, [[]]]
KEYS = ["sparse", "packed", "rounded", "checkpoint", "biases", "state.biases.steps", "self", ""]
DTYPES = ["uint8", "int32", "int64", "float32", "float64"]

Contents = tuple[dict[str, Any], dict[str, np.ndarray]]


class Stop(Exception):
    pass


class StopAfterAnEpoch:
    def __getattr__(self, hook: str) -> Any:
        return lambda model: None

    def on_epoch_end(self, model: Wsabie) -> None:
        raise Stop


def samples() -> list[tuple[Contents, list[Any]]]:
    """A file of each kind, and the documents that suit it."""
    text = Wsabie(TEXTS, language="en", label_texts={"eggs": "yolks"}, **OPTIONS)
    vectors = Wsabie(VECTORS, id2word={0: "a", 2: "b", 5: "c"}, **OPTIONS)
    classic, built = Wsabie(TEXTS, algorithm="classic", **OPTIONS), Wsabie(**OPTIONS)
    built.build_vocab(TEXTS)
    with suppress(Stop):
        Wsabie(
            VECTORS, checkpoint=PATH, checkpoint_every=0, callbacks=[StopAfterAnEpoch()], **OPTIONS
        )
    return [
        *(
            (m._saved.dump(), TEXTS)
            for m in (text, text.compress(), classic, built, Wsabie(**OPTIONS))
        ),
        *((m._saved.dump(), VECTORS) for m in (vectors, vectors.compress())),
        (container.read_model(PATH), VECTORS),
    ]


def written(meta: dict[str, Any], arrays: dict[str, np.ndarray]) -> bytes:
    container.write_model(handle := io.BytesIO(), meta, arrays)
    return handle.getvalue()


def edited_bytes(content: bytes, choices: Any) -> bytes:
    start = choices.ConsumeIntInRange(0, len(content))
    end = start + choices.PickValueInList([1, 1, 1, 0, 8, len(content)])
    return content[:start] + choices.ConsumeBytes(choices.ConsumeIntInRange(0, 4)) + content[end:]


def edit_tree(tree: Any, choices: Any) -> None:
    """Replace, remove, repeat or add one value anywhere in a JSON tree."""
    places, waiting = [], [tree]
    for node in waiting:
        for key in node if isinstance(node, dict) else range(len(node)):
            places.append((node, key))
            if isinstance(node[key], dict | list):
                waiting.append(node[key])
    if not places:
        return
    (node, key), action = choices.PickValueInList(places), choices.ConsumeIntInRange(0, 5)
    if action == 0:
        del node[key]
    elif action == 1 and isinstance(node, list):
        node.append(deepcopy(node[key]))
    elif action == 1:
        node[choices.PickValueInList(KEYS)] = deepcopy(node[key])
    else:
        alike = {int: NUMBERS, float: FLOATS}.get(type(node[key])) if action > 2 else None
        node[key] = deepcopy(choices.PickValueInList(alike or NUMBERS + FLOATS + OTHERS))


def edited_array(array: np.ndarray, choices: Any) -> np.ndarray:
    action, flat = choices.ConsumeIntInRange(0, 7), array.flatten()
    place = choices.ConsumeIntInRange(0, max(len(flat) - 1, 0))
    with np.errstate(all="ignore"):
        if action == 0:
            return array.astype(choices.PickValueInList(DTYPES))
        if action == 1:
            return np.resize(array, [choices.ConsumeIntInRange(0, 5) for _ in range(place % 4)])
        if action == 2:
            return np.resize(array, (place, *array.shape[1:]))
        values = FLOATS if array.dtype.kind == "f" else [*NUMBERS[:-2], *flat[:40].tolist()]
        value = np.array(choices.PickValueInList(values)).astype(array.dtype)
    flat[place : place + 1 if action > 3 else None] = value
    return flat.reshape(array.shape)


def edited_contents(contents: Contents, choices: Any) -> bytes:
    meta, arrays = json.loads(json.dumps(contents[0])), dict(contents[1])
    layout = deepcopy((meta.get("learned") or {}).get("packed"))
    for _ in range(choices.ConsumeIntInRange(1, 3)):
        if not arrays or (action := choices.ConsumeIntInRange(0, 9)) < 4:
            edit_tree(meta, choices)
            continue
        name = choices.PickValueInList(sorted(arrays))
        if action == 4:
            del arrays[name]
        elif name in (layout or ()) and action > 5:  # inside the stream, or the edit would end it
            inner = edited_array(compression._inflated(contents[1][name], *layout[name]), choices)
            arrays[name] = compression._deflated(inner)
            with suppress(KeyError, TypeError):
                meta["learned"]["packed"][name] = [inner.dtype.name, list(inner.shape)]
        else:
            arrays[name] = edited_array(arrays[name], choices)
    return written(meta, arrays)


def edited_header(content: bytes, choices: Any) -> bytes:
    """Edit the header's text or its table of arrays, and repair its length and checksums."""
    (length,) = struct.unpack_from("<Q", content, 12)
    header, rest = content[24 : 24 + length], content[-(-(length + 28) // 64) * 64 :]
    if choices.ConsumeBool():
        header = edited_bytes(header, choices)
    else:
        edit_tree((tree := json.loads(header))["arrays"], choices)
        header = json.dumps(tree).encode()
    parts = content[:12] + struct.pack("<Q", len(header)), header + bytes(-(len(header) + 28) % 64)
    return b"".join(part + struct.pack("<I", zlib.crc32(part)) for part in parts) + rest


def use(model: Wsabie, documents: list[Any], *, train: bool) -> None:
    trained = model._model
    if trained is None:
        return
    model.info()
    trained.encoder.named_vectors(trained.weights.feature_vectors[:])
    if trained.optimizer.epochs_done:
        for tags in model.predict_many([document for document, _ in documents[:4]], None):
            assert all(0 <= probability <= 1 for _, probability in tags), tags
        similar = model.most_similar(trained.labels.keys[0])
        assert all(-1 <= cosine <= 1 for _, cosine in similar), similar
        with suppress(container.ModelFileError), container.interpreting(PATH):
            soundness.verify(trained)
    if train and trained.packed is None:
        model.workers = 1
        try:
            model.train(documents, epochs=1)
        except ValueError as error:  # the edits may have removed the documents' words or labels
            if not str(error).startswith(("no document has", "none of the corpus's")):
                raise


def fuzz(data: bytes) -> None:
    choices = atheris.FuzzedDataProvider(data)
    number, way = choices.ConsumeIntInRange(0, len(SAMPLES) - 1), choices.ConsumeIntInRange(0, 9)
    (contents, documents), original = SAMPLES[number], FILES[number]
    mmap = choices.PickValueInList([None, None, "r"])
    if way == 0:
        content = edited_bytes(original, choices)
    elif way == 1:
        content = edited_bytes(gzip.compress(original, mtime=0), choices)
    elif way == 2:
        content = edited_header(original, choices)
    else:
        content = edited_contents(contents, choices)
    PATH.unlink(missing_ok=True)  # the last model may still map it
    PATH.write_bytes(content)
    try:
        if "checkpoint" in contents[0]:
            model, mmap = Wsabie(documents, checkpoint=PATH, **OPTIONS), None
        else:
            model = Wsabie.load(PATH, mmap)
    except container.ModelFileError:
        return
    assert way or mmap or content == original, "a changed file was accepted"
    use(model, documents, train=mmap is None)


if __name__ == "__main__":
    logging.disable()
    warnings.simplefilter("ignore", RuntimeWarning)  # extreme weights overflow in training
    with tempfile.TemporaryDirectory() as folder:
        PATH = Path(folder, "model")
        SAMPLES = samples()
        FILES = [written(*contents) for contents, _ in SAMPLES]
        defaults = ["-max_len=64", "-len_control=0", "-timeout=20", "-malloc_limit_mb=512"]
        atheris.Setup([sys.argv[0], *defaults, *sys.argv[1:]], fuzz)
        atheris.Fuzz()

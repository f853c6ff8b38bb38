"""A neural model's form in a model file, and the checks of one that is read."""

from dataclasses import asdict
from typing import Any

import numpy as np
import torch
from torch import Tensor

from wsabie_text.features.encoder import kind_of
from wsabie_text.features.inputs import Batch
from wsabie_text.features.labels import Labels
from wsabie_text.model import Wsabie
from wsabie_text.neural.learned import Learned
from wsabie_text.neural.network import Network
from wsabie_text.neural.pretrained import POOLINGS
from wsabie_text.neural.sentences import SentenceEncoder
from wsabie_text.storage import group
from wsabie_text.tagging.calibration import Calibration
from wsabie_text.training import schema, soundness
from wsabie_text.training.compression import Forms
from wsabie_text.training.rules import (
    FLAG,
    INT32,
    INT53,
    OBJECT,
    TEXT,
    Rule,
    check_fields,
    check_forms,
    forms_of,
    length_of,
    list_of,
    number,
    optional,
    whole,
)
from wsabie_text.training.settings import MOST_EPOCHS, Settings
from wsabie_text.training.weights import check_ranges

Arrays = dict[str, np.ndarray]

_NEURAL = {
    **dict.fromkeys(("settings", "calibration"), OBJECT),
    **dict.fromkeys(("sentences", "words"), optional(OBJECT)),
    **schema.OF_CORPUS,
    "batch_size": optional(whole(1, INT32)),
    "width": whole(1, INT32),
    "shape": optional(list_of(whole(0, INT53))),
    "reads_ids": optional(FLAG),
    "collate": FLAG,
    "epochs": whole(1, MOST_EPOCHS),
    "alpha": number(1e-12, 1e30),
    "share": number(1e-9, 1e9),
}
_POOLING = Rule(f"one of {', '.join(POOLINGS)}", lambda value: value in tuple(POOLINGS))
_SENTENCES = {
    **dict.fromkeys(("frozen", "lower_case"), FLAG),
    "name": TEXT,
    "config": OBJECT,
    "pooling": list_of(_POOLING),
    "max_length": whole(3, INT32),
}


def weights_of(module: torch.nn.Module) -> Arrays:
    """The module's state, in types that a model file has and that hold every value exactly."""
    arrays = {}
    for name, value in module.state_dict().items():
        if not isinstance(value, Tensor) or value.is_complex() or value.layout != torch.strided:
            raise TypeError(f"the encoder's {name} is not a dense real tensor, and cannot be saved")
        arrays[name] = value.detach().cpu().to(_stored_as(value)).numpy()
    return arrays


def _stored_as(value: Tensor) -> torch.dtype:
    if value.is_floating_point():
        return torch.float64 if value.dtype == torch.float64 else torch.float32
    return torch.uint8 if value.dtype in (torch.uint8, torch.bool) else torch.int64


def dump(learned: Learned, settings: Settings, batch_size: int | None) -> tuple[dict, Arrays]:
    network, sentences, words = learned.network, None, None
    arrays = {
        "label_counts": learned.label_counts,
        "label_vectors": learned.label_vectors,
        "biases": learned.biases,
        "descriptions.vectors": learned.descriptions,
    }
    arrays |= {f"network.{name}": array for name, array in weights_of(network.module).items()}
    if isinstance(network.module, SentenceEncoder):
        sentences, tokenizer = network.module._dump()
        arrays["tokenizer"] = np.frombuffer(tokenizer.encode(), np.uint8)
    if learned.words is not None:
        words, own = learned.words._dump()
        words["lifecycle_events"] = None  # their dates would make equal models differ
        arrays |= {f"words.{name}": array for name, array in own.items()}
    meta = {
        "settings": asdict(settings),
        "batch_size": batch_size,
        "labels": learned.labels.names,
        "corpus_count": learned.corpus_count,
        "label_texts": learned.label_texts,
        "width": network.width,
        "shape": network.shape,
        "reads_ids": network.reads_ids,
        "collate": network.collate is not None,
        "epochs": learned.epochs,
        "alpha": learned.alpha,
        "share": learned.share,
        "calibration": asdict(learned.calibration),
        "sentences": sentences,
        "words": words,
    }
    return {"neural": meta}, arrays


def check(header: dict[str, Any], arrays: Arrays) -> None:
    """Check the fields and arrays, other than those of the network and the word model."""
    check_fields("", header, {"neural": OBJECT})
    check_fields("", meta := header["neural"], _NEURAL)
    Settings(**meta["settings"])
    labels, width = len(meta["labels"]), meta["width"]
    schema.check_calibration(meta["calibration"], labels)
    apart = ("network.",) if meta["words"] is None else ("network.", "words.")
    own = {name: array for name, array in arrays.items() if not name.startswith(apart)}
    found = forms_of(own)
    expected: Forms = {"label_counts": ("int64", (labels,)), "biases": ("float32", (labels,))}
    expected["label_vectors"] = expected["descriptions.vectors"] = "float32", (labels, width)
    if meta["sentences"] is not None:
        check_fields("sentences.", meta["sentences"], _SENTENCES)
        expected["tokenizer"] = "uint8", (length_of(found, "tokenizer", 1),)
    check_forms(found, expected)
    check_ranges(own)
    if not own["label_counts"].any() or np.abs(own["biases"]).max() * meta["share"] > 1e12:
        raise ValueError("no label has a document, or a bias is far too large")
    for name, array in group(arrays, "network.").items():
        # A buffer may well hold infinities, as a mask does.
        if array.size and np.isnan(array.min()):
            raise ValueError(f"the array network.{name} holds NaN")


def sentence_encoder(meta: dict[str, Any], arrays: Arrays) -> SentenceEncoder:
    numbers = sum(array.size for array in group(arrays, "network.").values())
    tokenizer = arrays["tokenizer"].tobytes().decode()
    return SentenceEncoder._restore(meta["sentences"], tokenizer, numbers)


def misfit(module: torch.nn.Module, arrays: Arrays) -> str | None:
    """How the file's weights differ from the module's, if they do."""
    saved, own = group(arrays, "network."), module.state_dict()
    for name in [*own, *saved]:
        if name not in saved or name not in own:
            return f"only the {'module' if name in own else 'file'} has the weights {name!r:.80}"
        if not isinstance(own[name], Tensor):
            return f"the module's {name} is not a tensor"
        if not torch.nn.parameter.is_lazy(own[name]) and own[name].shape != saved[name].shape:
            shapes = saved[name].shape, tuple(own[name].shape)
            return "{} has the shape {} in the file and {} in the module".format(name, *shapes)
        if own[name].is_floating_point() != (saved[name].dtype.kind == "f"):
            return f"{name} is {saved[name].dtype} in the file and {own[name].dtype} in the module"
    return None


def restore(meta: dict[str, Any], arrays: Arrays, network: Network) -> Learned:
    """Put the weights into `network`, which must fit them, once all else has been checked."""
    words = None if meta["words"] is None else _words(meta, group(arrays, "words."))
    saved = group(arrays, "network.")
    for name, _ in network.module.named_parameters():
        if name in saved and not np.isfinite(saved[name]).all():
            raise ValueError(f"the array network.{name} is not finite")
    learned = Learned(
        network=network,
        labels=Labels(meta["labels"]),
        label_counts=arrays["label_counts"],
        corpus_count=meta["corpus_count"],
        label_texts=meta["label_texts"],
        label_vectors=arrays["label_vectors"],
        biases=arrays["biases"],
        descriptions=arrays["descriptions.vectors"],
        epochs=meta["epochs"],
        alpha=meta["alpha"],
        words=words,
        share=meta["share"],
        calibration=Calibration(**meta["calibration"]),
    )
    network.width = meta["width"]
    network.shape = None if meta["shape"] is None else tuple(meta["shape"])
    network.reads_ids = meta["reads_ids"]
    network.module.load_state_dict({name: torch.from_numpy(a) for name, a in saved.items()})
    network.module.eval()
    if network.reads_text:
        try:
            network.vectors(Batch.of(["a trial"]))
        except (RuntimeError, IndexError, AttributeError, AssertionError) as error:
            raise ValueError(f"its encoder fails on a trial text ({error})") from error
    return learned


def _words(meta: dict[str, Any], arrays: Arrays) -> Wsabie:
    schema.check_model(meta["words"], arrays)
    model = Wsabie.__new__(Wsabie)
    model._restore(meta["words"], arrays)
    learned = model._learned
    if learned is None or not learned.finished or kind_of(learned.encoder) != "text":
        raise ValueError("the word model is not a trained model of text")
    soundness.check_contents(learned)
    if learned.labels.names != meta["labels"] or learned.labels.former or learned.pending:
        raise ValueError("the word model and the network differ in their labels")
    return model

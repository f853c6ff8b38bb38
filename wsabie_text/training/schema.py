"""What the header of a model or checkpoint may say, checked before anything is built from it.

A checksum shows that a file is as it was written, not that its writer was right. The limits are
far wider than any training needs; they keep sizes in proportion and arithmetic from overflowing.
"""

import sys
from typing import Any

import numpy as np

from wsabie_text.features.analyzer import MOST_STEM_BYTES
from wsabie_text.training.compression import Forms, unpacked_forms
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
    of_type,
    optional,
    row,
    whole,
)
from wsabie_text.training.settings import MOST_EPOCHS, Settings
from wsabie_text.training.state import dense_rank

_SHARE, _FACTOR, _POSITIVE = number(0, 1), number(0, 1e6), number(1e-9, 1e9)
_SLOPE, _TERM = number(1e-30, 1e30), number(-1e30, 1e30)
_TEXTS = Rule(
    "an object of texts",
    lambda value: type(value) is dict and {*map(type, value.values())} <= {str},
)
_WORDS = Rule(
    "a list of ids and words",
    lambda value: (
        type(value) is list
        and all(type(pair) is list and [*map(type, pair)] == [int, str] for pair in value)
    ),
)
_LABEL = Rule("a label", lambda value: type(value) in (str, int) and value != "")
_LABELS = Rule(
    "a list of different texts and whole numbers, none empty",
    lambda value: (
        type(value) is list
        and {*map(type, value)} <= {str, int}
        and 0 < len(value) == len({*value} - {""})
    ),
)

OF_CORPUS = {"labels": _LABELS, "corpus_count": whole(1, INT53), "label_texts": optional(_TEXTS)}
_MODEL = {
    "settings": OBJECT,
    "learned": optional(OBJECT),
    "id2word": optional(_WORDS),
    "label_texts": optional(_TEXTS),
    "lifecycle_events": optional(of_type(list, "a list")),
}
_LEARNED = {
    **dict.fromkeys(("encoder", "recipe", "state", "blend", "calibration", "packed"), OBJECT),
    **OF_CORPUS,
    "former_labels": list_of(row(_LABEL, optional(_LABEL))),
    "pending": optional(row(whole(1, INT32), whole(1, INT32), *[whole(1, INT53)] * 2)),
}
_ENCODERS = {
    "text": {"whole_tokens": FLAG, "pairs": FLAG, "ngram": whole(0, 100)},
    "vectors": {"width": whole(0, sys.maxsize), "counted": FLAG, "id2word": optional(_WORDS)},
}
_ENCODERS = {kind: rules | {"language": optional(TEXT)} for kind, rules in _ENCODERS.items()}
_ENCODERS["dense"] = {"width": whole(1, INT32), "text": optional(OBJECT)}
_ENCODER = {"kind": Rule('"text", "vectors" or "dense"', lambda value: value in tuple(_ENCODERS))}
# The recipe's other fields are the user's options, and `Settings` checks those.
_OPTIONS = ("algorithm", "optimizer", "vector_size", "max_norm", "rank_weights")
_RECIPE = {
    **dict.fromkeys(("feature_share", "bias_share", "sparse_share", "margin"), _FACTOR),
    **dict.fromkeys(("importance", "least_push", "prior_weight", "name_weight"), _FACTOR),
    **dict.fromkeys(("thinning", "solo", "solo_gain", "dense_share"), _FACTOR),
    "dense": whole(0, INT32),
    "epochs": whole(1, MOST_EPOCHS),
    "alpha": number(sys.float_info.min, sys.float_info.max),
    "dropout": number(0, 0.99),
    "gain": _POSITIVE,
    "first_length": _SHARE,
    "first_squares": _POSITIVE,
    "most_vectors": optional(whole(1, INT32)),
    "rehearse_below": whole(0, INT53),
    "max_draws": whole(1, INT32),
    "negatives": row(*[whole(0, 1 << 16)] * 3),
    "shared_by": whole(1, 1 << 16),
    "labels_per_feature": whole(1, 1 << 16),
    "blend": FLAG,
}
_STATE = {"gain": _POSITIVE, "epochs_done": whole(0, INT53)}
_CALIBRATION = {
    "weights": row(_SLOPE, _TERM, _TERM, _TERM),
    "bends": row(_SLOPE, _SLOPE, _SLOPE, _SLOPE, _TERM),
    "threshold": _SHARE,
    "documents": whole(1, INT53),
    "precision": _SHARE,
}
_POSITION = {
    "steps": list_of(_FACTOR),
    "part": whole(0, INT32),
    "loss": of_type(float, "a number"),
    "qualities": list_of(number(0, INT53)),
}
# A version 1 file has none of these.
_LATER = ("packed", "thinning", "shared_by", "former_labels", "pending", "dense", "dense_share")


def check_model(meta: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    """Check every field of `meta`, and the types and shapes of `arrays`."""
    check_fields("", meta, _MODEL)
    settings = Settings(**meta["settings"])
    if (learned := meta["learned"]) is None:
        check_forms(forms_of(arrays), {})
        return
    check_fields("", learned, _LEARNED, _LATER)
    encoder, recipe = learned["encoder"], learned["recipe"]
    check_fields("encoder.", encoder, _ENCODER)
    check_fields("encoder.", encoder, _ENCODERS[encoder["kind"]])
    if encoder["kind"] == "dense" and encoder["text"] is not None:
        check_fields("encoder.text.", encoder["text"], _ENCODERS["text"])
    check_fields("recipe.", recipe, _RECIPE, _LATER)
    if recipe.get("dense", 0) != (encoder["width"] if encoder["kind"] == "dense" else 0):
        raise ValueError("the encoder and the recipe differ in their dense features")
    if Settings(**{name: recipe[name] for name in _OPTIONS}).vector_size != settings.vector_size:
        raise ValueError("the settings and the recipe differ in vector_size")
    check_fields("state.", learned["state"], _STATE)
    check_fields("blend.", learned["blend"], dict.fromkeys(learned["blend"], _TERM))
    check_calibration(learned["calibration"], len(learned["labels"]))
    forms = forms_of(arrays)
    if "packed" in learned:
        form = row(TEXT, list_of(whole(0, INT53)))
        check_fields(
            "packed.", learned["packed"], dict.fromkeys([*learned["packed"], *arrays], form)
        )
        check_forms(forms, {n: ("uint8", (length_of(forms, n),)) for n in learned["packed"]})
        forms = unpacked_forms(learned["packed"])
    check_forms(forms, _expected_forms(learned, forms))


def check_calibration(found: dict[str, Any], labels: int) -> None:
    check_fields("calibration.", found, _CALIBRATION | {"context": whole(1, 10 + 2 * labels)})


def _expected_forms(learned: dict[str, Any], found: Forms) -> Forms:
    """The arrays that the header calls for. `found` settles only what the header leaves open."""
    labels, recipe, forms = len(learned["labels"]), learned["recipe"], Forms()
    encoder = learned["encoder"]
    if width := recipe.get("dense"):
        forms["encoder.dense_origin"] = "float64", (width,)
        for name in ("encoder.dense_centre", "encoder.dense_scales", "state.dense_squares"):
            forms[name] = "float32", (width,)
        if "encoder.dense_mixing" in found:
            forms["encoder.dense_mixing"] = "float32", (width, width)
        forms["state.dense_vectors"] = "float32", (width, dense_rank(recipe["vector_size"], labels))
        encoder = encoder["text"] and encoder["text"] | {"kind": "text"}
    if encoder is None:
        vectors = features = 1
    elif encoder["kind"] == "text":
        features = length_of(found, "encoder.kinds", 1, INT32)
        vectors = min(features, recipe["most_vectors"] or features)
        forms["encoder.kinds"] = "uint8", (features,)
        forms["encoder.offsets"] = "int64", (features + 1,)
        forms["encoder.text"] = "uint8", (length_of(found, "encoder.text", features),)
        if encoder["language"] and "encoder.stems" in found:
            forms["encoder.stems"] = (
                "uint8",
                (length_of(found, "encoder.stems", 0, MOST_STEM_BYTES),),
            )
    else:
        vectors = features = length_of(found, "encoder.ids", 1, INT32)
        forms["encoder.ids"] = "int64", (features,)
    if "encoder.idf" in found:
        forms["encoder.idf"] = "float32", (features,)
    forms["label_counts"] = "int64", (labels,)
    forms["state.feature_vectors"] = "float32", (vectors, recipe["vector_size"])
    if "start.vectors" in found:
        forms["start.vectors"] = forms["state.feature_vectors"]
    forms["state.feature_squares"] = "float32", (vectors,)
    forms["state.label_vectors"] = "float32", (labels, recipe["vector_size"])
    for name in ("biases", "label_squares", "bias_squares"):
        forms[f"state.{name}"] = "float32", (labels,)
    if finished := "descriptions.vectors" in found:
        forms["descriptions.vectors"] = forms["state.label_vectors"]
        forms["descriptions.centre"] = "float32", (recipe["vector_size"],)
    if recipe["algorithm"] == "pooled" and (finished or "state.sparse.ids" in found):
        entries = length_of(found, "state.sparse.ids", 0, features * labels)
        forms["state.sparse.indptr"] = "int64", (features + 1,)
        forms["state.sparse.ids"] = "int32", (entries,)
        forms["state.sparse.values"] = "float32", (entries,)
    return forms


def check_checkpoint(meta: dict[str, Any]) -> None:
    check_fields("", meta, {"checkpoint": TEXT, "trainings": list_of(OBJECT)})
    for training in meta["trainings"]:
        check_fields("", training, {"epochs_done": _STATE["epochs_done"], "position": OBJECT})
        position = training["position"]
        check_fields("position.", position, _POSITION)
        check_fields("position.", position, {"epoch": whole(0, len(position["steps"]) - 1)})
        if len(position["steps"]) < 2 or position.keys() != {*_POSITION, "epoch"}:
            raise ValueError("a position has no epochs, or unknown fields")

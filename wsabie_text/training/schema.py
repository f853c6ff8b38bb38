"""What the header of a model or checkpoint may say, checked before anything is built from it.

A checksum shows that a file is as it was written, not that its writer was right. The limits are
far wider than any training needs; they keep sizes in proportion and arithmetic from overflowing.
"""

import reprlib
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from wsabie_text.features.analyzer import MOST_STEM_BYTES
from wsabie_text.training.compression import Forms, unpacked_forms
from wsabie_text.training.settings import MOST_EPOCHS, Settings
from wsabie_text.training.state import dense_rank

_INT32 = 2**31 - 1
_INT53 = 2**53


class _Rule(NamedTuple):
    wanted: str
    holds: Callable[[Any], bool]


def _whole(least: int, most: int) -> _Rule:
    wanted = f"a whole number from {least} to {most}"
    return _Rule(wanted, lambda value: type(value) is int and least <= value <= most)


def _number(least: float, most: float) -> _Rule:
    wanted = f"a number from {least:g} to {most:g}"
    return _Rule(wanted, lambda value: type(value) in (int, float) and least <= value <= most)


def _list(item: _Rule) -> _Rule:
    wanted = f"a list, each item {item.wanted}"
    return _Rule(wanted, lambda value: type(value) is list and all(map(item.holds, value)))


def _row(*items: _Rule) -> _Rule:
    def holds(value: Any) -> bool:
        fits = type(value) is list and len(value) == len(items)
        return fits and all(item.holds(part) for item, part in zip(items, value, strict=True))

    return _Rule(f"[{', '.join(item.wanted for item in items)}]", holds)


def _optional(rule: _Rule) -> _Rule:
    return _Rule(f"null or {rule.wanted}", lambda value: value is None or rule.holds(value))


def _is(kind: type, wanted: str) -> _Rule:
    return _Rule(wanted, lambda value: type(value) is kind)


_FLAG, _TEXT, _OBJECT = _is(bool, "true or false"), _is(str, "text"), _is(dict, "an object")
_SHARE, _FACTOR, _POSITIVE = _number(0, 1), _number(0, 1e6), _number(1e-9, 1e9)
_SLOPE, _TERM = _number(1e-30, 1e30), _number(-1e30, 1e30)
_TEXTS = _Rule(
    "an object of texts",
    lambda value: type(value) is dict and {*map(type, value.values())} <= {str},
)
_WORDS = _Rule(
    "a list of ids and words",
    lambda value: (
        type(value) is list
        and all(type(pair) is list and [*map(type, pair)] == [int, str] for pair in value)
    ),
)
_LABEL = _Rule("a label", lambda value: type(value) in (str, int) and value != "")
_LABELS = _Rule(
    "a list of different texts and whole numbers, none empty",
    lambda value: (
        type(value) is list
        and {*map(type, value)} <= {str, int}
        and 0 < len(value) == len({*value} - {""})
    ),
)

_MODEL = {
    "settings": _OBJECT,
    "learned": _optional(_OBJECT),
    "id2word": _optional(_WORDS),
    "label_texts": _optional(_TEXTS),
    "lifecycle_events": _optional(_is(list, "a list")),
}
_LEARNED = {
    **dict.fromkeys(("encoder", "recipe", "state", "blend", "calibration", "packed"), _OBJECT),
    "labels": _LABELS,
    "former_labels": _list(_row(_LABEL, _optional(_LABEL))),
    "pending": _optional(_row(_whole(1, _INT32), _whole(1, _INT32), *[_whole(1, _INT53)] * 2)),
    "corpus_count": _whole(1, _INT53),
    "label_texts": _optional(_TEXTS),
}
_ENCODERS = {
    "text": {"whole_tokens": _FLAG, "pairs": _FLAG, "ngram": _whole(0, 100)},
    "vectors": {"width": _whole(0, sys.maxsize), "counted": _FLAG, "id2word": _optional(_WORDS)},
}
_ENCODERS = {kind: rules | {"language": _optional(_TEXT)} for kind, rules in _ENCODERS.items()}
_ENCODERS["dense"] = {"width": _whole(1, _INT32), "text": _optional(_OBJECT)}
_ENCODER = {"kind": _Rule('"text", "vectors" or "dense"', lambda value: value in tuple(_ENCODERS))}
# The recipe's other fields are the user's options, and `Settings` checks those.
_OPTIONS = ("algorithm", "optimizer", "vector_size", "max_norm", "rank_weights")
_RECIPE = {
    **dict.fromkeys(("feature_share", "bias_share", "sparse_share", "margin"), _FACTOR),
    **dict.fromkeys(("importance", "least_push", "prior_weight", "name_weight"), _FACTOR),
    **dict.fromkeys(("thinning", "solo", "solo_gain", "dense_share"), _FACTOR),
    "dense": _whole(0, _INT32),
    "epochs": _whole(1, MOST_EPOCHS),
    "alpha": _number(sys.float_info.min, sys.float_info.max),
    "dropout": _number(0, 0.99),
    "gain": _POSITIVE,
    "first_length": _SHARE,
    "first_squares": _POSITIVE,
    "most_vectors": _optional(_whole(1, _INT32)),
    "rehearse_below": _whole(0, _INT53),
    "max_draws": _whole(1, _INT32),
    "negatives": _row(*[_whole(0, 1 << 16)] * 3),
    "shared_by": _whole(1, 1 << 16),
    "labels_per_feature": _whole(1, 1 << 16),
    "blend": _FLAG,
}
_STATE = {"gain": _POSITIVE, "epochs_done": _whole(0, _INT53)}
_CALIBRATION = {
    "weights": _row(_SLOPE, _TERM, _TERM, _TERM),
    "bends": _row(_SLOPE, _SLOPE, _SLOPE, _SLOPE, _TERM),
    "threshold": _SHARE,
    "documents": _whole(1, _INT53),
    "precision": _SHARE,
}
_POSITION = {
    "steps": _list(_FACTOR),
    "part": _whole(0, _INT32),
    "loss": _is(float, "a number"),
    "qualities": _list(_number(0, _INT53)),
}
# A version 1 file has none of these.
_LATER = ("packed", "thinning", "shared_by", "former_labels", "pending", "dense", "dense_share")


def _check(where: str, found: dict[str, Any], rules: dict[str, _Rule]) -> None:
    for name, rule in rules.items():
        if name not in found and name not in _LATER:
            raise ValueError(f"{where}{name} is missing")
        if name in found and not rule.holds(found[name]):
            raise ValueError(f"{where}{name} is {reprlib.repr(found[name])}, not {rule.wanted}")


def check_model(meta: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    """Check every field of `meta`, and the types and shapes of `arrays`."""
    _check("", meta, _MODEL)
    settings = Settings(**meta["settings"])
    if (learned := meta["learned"]) is None:
        _check_forms({name: (a.dtype.name, a.shape) for name, a in arrays.items()}, {})
        return
    _check("", learned, _LEARNED)
    encoder, recipe = learned["encoder"], learned["recipe"]
    _check("encoder.", encoder, _ENCODER)
    _check("encoder.", encoder, _ENCODERS[encoder["kind"]])
    if encoder["kind"] == "dense" and encoder["text"] is not None:
        _check("encoder.text.", encoder["text"], _ENCODERS["text"])
    _check("recipe.", recipe, _RECIPE)
    if recipe.get("dense", 0) != (encoder["width"] if encoder["kind"] == "dense" else 0):
        raise ValueError("the encoder and the recipe differ in their dense features")
    if Settings(**{name: recipe[name] for name in _OPTIONS}).vector_size != settings.vector_size:
        raise ValueError("the settings and the recipe differ in vector_size")
    _check("state.", learned["state"], _STATE)
    _check("blend.", learned["blend"], dict.fromkeys(learned["blend"], _TERM))
    context = _whole(1, 10 + 2 * len(learned["labels"]))
    _check("calibration.", learned["calibration"], _CALIBRATION | {"context": context})
    forms = {name: (array.dtype.name, array.shape) for name, array in arrays.items()}
    if "packed" in learned:
        form = _row(_TEXT, _list(_whole(0, _INT53)))
        _check("packed.", learned["packed"], dict.fromkeys([*learned["packed"], *arrays], form))
        _check_forms(forms, {n: ("uint8", (_length(forms, n),)) for n in learned["packed"]})
        forms = unpacked_forms(learned["packed"])
    _check_forms(forms, _expected_forms(learned, forms))


def _length(forms: Forms, name: str, least: int = 0, most: int = _INT53) -> int:
    if name not in forms:
        raise ValueError(f"the array {name} is missing")
    if not (shape := forms[name][1]) or not least <= shape[0] <= most:
        raise ValueError(f"the array {name} has the shape {shape}, not {least} to {most} rows")
    return shape[0]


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
        features = _length(found, "encoder.kinds", 1, _INT32)
        vectors = min(features, recipe["most_vectors"] or features)
        forms["encoder.kinds"] = "uint8", (features,)
        forms["encoder.offsets"] = "int64", (features + 1,)
        forms["encoder.text"] = "uint8", (_length(found, "encoder.text", features),)
        if encoder["language"] and "encoder.stems" in found:
            forms["encoder.stems"] = "uint8", (_length(found, "encoder.stems", 0, MOST_STEM_BYTES),)
    else:
        vectors = features = _length(found, "encoder.ids", 1, _INT32)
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
        entries = _length(found, "state.sparse.ids", 0, features * labels)
        forms["state.sparse.indptr"] = "int64", (features + 1,)
        forms["state.sparse.ids"] = "int32", (entries,)
        forms["state.sparse.values"] = "float32", (entries,)
    return forms


def _check_forms(found: Forms, expected: Forms) -> None:
    for name in expected | found:
        if name not in found:
            raise ValueError(f"the array {name} is missing")
        if name not in expected:
            raise ValueError(f"the array {reprlib.repr(name)} does not belong in this model")
        if found[name] != expected[name]:
            has, needs = (f"{dtype} {shape}" for dtype, shape in (found[name], expected[name]))
            raise ValueError(f"the array {name} is {has:.80}, not {needs}")


def check_checkpoint(meta: dict[str, Any]) -> None:
    _check("", meta, {"checkpoint": _TEXT, "trainings": _list(_OBJECT)})
    for training in meta["trainings"]:
        _check("", training, {"epochs_done": _STATE["epochs_done"], "position": _OBJECT})
        position = training["position"]
        _check("position.", position, _POSITION)
        _check("position.", position, {"epoch": _whole(0, len(position["steps"]) - 1)})
        if len(position["steps"]) < 2 or position.keys() != {*_POSITION, "epoch"}:
            raise ValueError("a position has no epochs, or unknown fields")

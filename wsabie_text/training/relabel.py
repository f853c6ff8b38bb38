"""Adding, renaming, merging and retiring labels without documents. Each makes a new `Learned`."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from wsabie_text._kernels.merging import added
from wsabie_text._kernels.tables import Rows
from wsabie_text.features.encoder import of_words
from wsabie_text.features.inputs import Batch
from wsabie_text.features.labels import Label, Labels
from wsabie_text.features.names import own_words
from wsabie_text.features.text import TextEncoder
from wsabie_text.tagging.ranking import RETIRED
from wsabie_text.tagging.similarity import unit
from wsabie_text.training.growth import copied, usual_bias, widened
from wsabie_text.training.learned import Learned

_NAME_STRENGTH = 2.1  # about what a trained label's own name adds to its score
_DESCRIPTION_SHARE = 0.6  # beside a name
_NEIGHBOURS = 5
_ASSUMED_DOCUMENTS = 10


def add(learned: Learned, descriptions: Mapping[Label, str]) -> Learned:
    """Score new labels by the words of their texts, and by the labels that those would get."""
    labels, encoder = learned.labels.copy(), copied(learned.encoder)
    for label in descriptions:
        labels.former.pop(label, None)
    ids = labels.add([list(descriptions)])[1]
    names, texts = list(map(own_words, descriptions)), list(descriptions.values())
    if isinstance(words := of_words(encoder), TextEncoder) and learned.state.sparse is not None:
        words.include(names + texts)
    described = {str(label): text for label, text in descriptions.items() if text.strip()}
    new = widened(learned, encoder, labels)
    if learned.label_texts is not None:
        stale = set(map(str, descriptions))
        new.label_texts = {
            k: t for k, t in learned.label_texts.items() if k not in stale
        } | described
    assert new.descriptions is not None
    rows, state, recipe = _text_rows(new, names, texts), new.state, learned.recipe
    directions = unit(state.embed(rows))
    usable = np.abs(directions).sum(axis=1) if state.sparse is None else np.diff(rows.indptr)
    if not usable.all():
        label = list(descriptions)[int(usable.argmin())]
        raise ValueError(f"{label!r} has no word that the model can use; describe it in words")

    old = learned.state
    near, scores = old.top(rows.narrowed(learned.encoder.size), _NEIGHBOURS)
    weights = learned.calibration.probabilities(scores)
    weights /= np.maximum(weights.sum(axis=1, keepdims=True), 1)
    borrowed = np.einsum("ln,lnd->ld", weights, old.label_vectors[near])
    centred = unit(
        directions
        - np.sign(np.abs(directions).sum(axis=1, keepdims=True)) * new.descriptions.centre
    )
    if state.sparse is None:
        state.label_vectors[ids] = recipe.max_norm * centred
    else:
        state.label_vectors[ids] = borrowed
        entries = _by_feature(rows, ids, len(labels))
        state.sparse = added(
            state.sparse, entries.with_values(_NAME_STRENGTH * entries.values), len(labels)
        )
    state.biases[ids] = usual_bias(learned, np.array([_ASSUMED_DOCUMENTS]))
    new.descriptions.vectors[ids], new.label_counts[ids] = recipe.max_norm * centred, 0
    return new


def _text_rows(learned: Learned, names: list[str], texts: list[str]) -> Rows:
    """Apart, so that a long description does not drown the name."""
    name_rows, text_rows = (
        of_words(learned.encoder).encode(Batch.of(part)) for part in (names, texts)
    )
    both = (np.diff(name_rows.indptr) > 0) & (np.diff(text_rows.indptr) > 0)
    shares = np.repeat(np.where(both, _DESCRIPTION_SHARE, 1), np.diff(text_rows.indptr))
    rows = added(name_rows, text_rows.with_values(shares * text_rows.values), name_rows.width)
    owners = np.repeat(np.arange(len(rows)), np.diff(rows.indptr))
    # A description that repeats the name adds nothing to it.
    lengths = np.sqrt(np.bincount(owners, rows.values**2, len(rows)))
    alike = lengths**2 - 1 - _DESCRIPTION_SHARE**2
    scales = np.where(both, 1 + np.maximum(alike, 0) / 2, 1)
    return rows.with_values(rows.values / scales[owners])


def _by_feature(rows: Rows, ids: np.ndarray, n_labels: int) -> Rows:
    """The rows, which are those of the labels `ids`, as entries of the sparse term."""
    order = np.argsort(rows.ids, kind="stable")
    indptr = np.concatenate([[0], np.cumsum(np.bincount(rows.ids, minlength=rows.width))])
    return Rows(indptr, np.repeat(ids, np.diff(rows.indptr))[order], rows.values[order], n_labels)


def rename(learned: Learned, new_names: Mapping[Label, Label]) -> Learned:
    old, names = learned.labels, list(learned.labels.names)
    # A retired label gives up its name, and takes one that has come free.
    taken, retired = set(new_names.values()), old.retired
    free = [name for name in new_names if name not in taken]
    for name, new in new_names.items():
        names[old.ids[name]] = new
        if old.ids.get(new) in retired:
            names[old.ids[new]] = free.pop()
    former = {
        name: new_names.get(now, now) if now is not None else None
        for name, now in old.former.items()
    }
    former = {name: now for name, now in (former | dict(new_names)).items() if name not in taken}
    labels, texts = Labels((), former), learned.label_texts
    labels.add([names])
    if texts is not None:
        moved = {str(name): str(new) for name, new in new_names.items()}
        gone = {*moved, *moved.values()}
        kept = {key: text for key, text in texts.items() if key not in gone}
        texts = kept | {new: texts[key] for key, new in moved.items() if key in texts}
    return replace(learned, labels=labels, label_texts=texts)


def merge(learned: Learned, sources: list[Label], target: Label) -> Learned:
    """Whatever spoke for one of the labels now speaks for `target`."""
    ids = np.array([learned.labels.ids[name] for name in [target, *sources]])
    new, old = retire(learned, sources, target), learned.state
    assert new.descriptions is not None and learned.descriptions is not None
    counts = learned.label_counts[ids]
    shares = ((counts + 1) / (counts + 1).sum()).astype(np.float32)
    new.label_counts[ids[0]] = counts.sum()
    new.state.biases[ids[0]] = old.biases[ids].max()
    length = np.linalg.norm(old.label_vectors[ids], axis=1).max()
    new.state.label_vectors[ids[0]] = length * unit(np.sqrt(shares) @ old.label_vectors[ids])
    described = unit(shares @ learned.descriptions.vectors[ids])
    new.descriptions.vectors[ids[0]] = learned.recipe.max_norm * described
    if old.sparse is not None:
        chosen = np.isin(old.sparse.ids, ids)
        theirs = old.sparse.where(chosen)
        lengths = np.diff(theirs.indptr)
        strongest = np.maximum.reduceat(theirs.values, theirs.indptr[:-1][lengths > 0])
        indptr = np.concatenate([[0], np.cumsum(lengths > 0)])
        column = Rows(indptr, np.full(len(strongest), ids[0], np.int32), strongest, theirs.width)
        new.state.sparse = added(old.sparse.where(~chosen), column, theirs.width)
    return new


def retire(learned: Learned, names: list[Label], successor: Label | None = None) -> Learned:
    """The labels keep their rows, so that no other's id changes, but can never be suggested."""
    old = learned.labels
    former = {name: successor if now in names else now for name, now in old.former.items()}
    labels = Labels(old.names, former | dict.fromkeys(names, successor))
    if len(labels.retired) == len(labels):
        raise ValueError("that would leave the model without a label")
    new, ids = widened(learned, learned.encoder, labels), [old.ids[name] for name in names]
    assert new.descriptions is not None
    new.state.biases[ids], new.state.label_vectors[ids] = RETIRED, 0
    new.descriptions.vectors[ids], new.label_counts[ids] = 0, 0
    if new.state.sparse is not None:
        new.state.sparse = new.state.sparse.where(~np.isin(new.state.sparse.ids, ids))
    return new

"""A merged label is about as likely as its parts were together."""

from collections import Counter
from copy import deepcopy
from itertools import islice

import numpy as np
import pytest

from wsabie_text import Wsabie, read_corpus


def by_frequency(documents):
    return [label for label, _ in Counter(t for _, tags in documents for t in tags).most_common()]


def merged(model, labels):
    (model := deepcopy(model)).merge_labels(labels[1:], into=labels[0])
    return model


def probabilities(model, documents, label):
    found = model.predict_many([text for text, _ in documents], only=[label])
    return np.array([tags[0][1] if tags else 0 for tags in found])


def share_first(model, documents, labels):
    found = model.predict_many([text for text, _ in documents], topn=1)
    return np.mean([bool(tags) and tags[0][0] in labels for tags in found])


def test_500_rare_labels_come_first_about_as_often_as_they_are_right(data, split):
    train, test = split(islice(read_corpus(data / "tibkat" / "train.jsonl.gz"), 0, None, 10))
    rare = by_frequency(train)[-500:]
    truth = np.mean([not set(rare).isdisjoint(tags) for _, tags in test])

    model = merged(Wsabie(train, workers=1), rare)

    assert share_first(model, test, rare) < 2 * truth
    assert truth / 3 < probabilities(model, test, rare[0]).mean() < 2 * truth


@pytest.mark.parametrize("places", [(0, 1), (4, 7), (2, -1)])
def test_two_labels_are_as_likely_as_either(cooking, cooking_model, places):
    labels = [by_frequency(cooking[0])[place] for place in places]
    one, other = (probabilities(cooking_model, cooking[1], label) for label in labels)

    both = probabilities(merged(cooking_model, labels), cooking[1], labels[0])

    assert both.mean() == pytest.approx(np.mean(one + other - one * other), rel=0.2)
    assert np.corrcoef(both, one + other - one * other)[0, 1] > 0.9


def test_twins_that_occur_together_are_not_counted_twice(cooking):
    train = [(x, [*tags, *["x1"] * ("baking" in tags)]) for x, tags in cooking[0][:4000]]
    model = Wsabie(train, workers=1)

    both = probabilities(merged(model, ["baking", "x1"]), cooking[1], "baking")

    assert both.mean() == pytest.approx(probabilities(model, cooking[1], "baking").mean(), rel=0.1)


def test_merging_one_by_one_gives_what_merging_at_once_does(cooking):
    model = Wsabie(cooking[0][:2000], workers=1)
    labels = by_frequency(cooking[0][:2000])[20:60]
    at_once = probabilities(merged(model, labels), cooking[1], labels[0])

    for label in labels[1:]:
        model.merge_labels([label], into=labels[0])

    in_turn = probabilities(model, cooking[1], labels[0])
    assert in_turn.mean() == pytest.approx(at_once.mean(), rel=0.15)
    assert np.corrcoef(in_turn, at_once)[0, 1] > 0.9

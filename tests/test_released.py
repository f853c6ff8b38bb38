"""Old model files keep opening.

Never regenerate a file in tests/models. A new format version adds its own.
"""

import json
from pathlib import Path

import numpy as np
import pytest

from wsabie_text import Wsabie, storage

MODELS = Path(__file__).parent / "models"
EXPECTED = json.loads((MODELS / "expected.json").read_text("utf-8"))


def assert_ranking(actual, expected):
    assert [label for label, _ in actual] == [label for label, _ in expected]
    assert [score for _, score in actual] == pytest.approx([s for _, s in expected], abs=1e-4)


@pytest.mark.parametrize("name", EXPECTED)
def test_a_released_model_gives_its_old_results_and_can_train_on(name):
    expected, model = EXPECTED[name], Wsabie.load(MODELS / name)
    if "dense" in name:
        pairs = [(text, np.array(vector)) for text, vector in expected["documents"]]
        expected = expected | {"documents": [pair if pair[0] else pair[1] for pair in pairs]}

    for document, tags in zip(expected["documents"], expected["tags"], strict=True):
        assert_ranking(model.predict(document, 3), tags)
    assert_ranking(model.most_similar(expected["label"], topn=3), expected["similar"])
    assert model.threshold == expected["threshold"]

    if "compressed" in name:
        return
    document, (last, _) = (
        expected["documents"][0],
        model.predict(expected["documents"][0], None)[-1],
    )
    (updated := Wsabie.load(MODELS / name)).update([(document, ["new"])] * 20)
    assert "new" in dict(updated.predict(document, 3))
    model.train([(document, [last])], epochs=300)
    assert model.predict(document)[0][0] == last


def test_every_format_version_has_a_sample():
    assert {int(name.split("-")[0]) for name in EXPECTED} == {*range(1, storage.FORMAT_VERSION + 1)}

import pickle

import numpy as np
import pytest
from click.testing import CliRunner
from generated import assert_same_model

from wsabie_text import Wsabie, read_corpus
from wsabie_text.cli import main
from wsabie_text.persistence import container


@pytest.fixture(scope="module")
def model(recipes):
    return Wsabie(recipes, workers=1)


@pytest.mark.slow
def test_cooking_shrinks_six_times_and_keeps_its_precision(cooking, cooking_model, tmp_path):
    whole, small = cooking_model, tmp_path / "small"
    whole.save(tmp_path / "whole")

    whole.compress().save(small)

    before, after = (m.evaluate(cooking[1]) for m in (whole, Wsabie.load(small)))
    assert (tmp_path / "whole").stat().st_size > 6 * small.stat().st_size
    for metric in ("p@1", "p@5", "micro_f1"):
        assert after[metric] == pytest.approx(before[metric], abs=0.005)


@pytest.mark.parametrize("algorithm", ["pooled", "classic"])
@pytest.mark.parametrize("file", ["recipes.train.txt", "shapes.xc"])
@pytest.mark.parametrize("vector_size", [1, 100])
def test_scores_and_vectors_change_little(root, algorithm, file, vector_size):
    documents = list(read_corpus(root / "corpora" / file))
    whole = Wsabie(documents, algorithm=algorithm, vector_size=vector_size, workers=1)

    small = whole.compress()

    for before, after in zip(
        *(m.predict_many(documents, None) for m in (whole, small)), strict=True
    ):
        assert dict(after) == pytest.approx(dict(before), abs=0.15)
    assert small.lv.index_to_key == whole.lv.index_to_key
    assert np.einsum("ij,ij->i", small.lv.vectors, whole.lv.vectors).min() > 0.99


@pytest.mark.parametrize("mmap", [None, "r"])
def test_saving_pickling_and_compressing_again_lose_nothing_more(model, tmp_path, mmap):
    small = model.compress()
    small.save(tmp_path / "small")

    loaded = Wsabie.load(tmp_path / "small", mmap=mmap)

    for copy in (loaded, loaded.compress(), pickle.loads(pickle.dumps(loaded))):
        assert_same_model(copy, small)
        assert copy.predict("sourdough bread") == small.predict("sourdough bread")


def test_the_original_can_still_train_and_the_copy_cannot(recipes):
    whole = Wsabie(recipes, workers=1)
    small = whole.compress()
    before = small.predict("sourdough bread")

    whole.train(recipes)

    assert small.predict("sourdough bread") == before != whole.predict("sourdough bread")
    with pytest.raises(ValueError, match="compressed model can only tag"):
        small.train(recipes)


@pytest.mark.parametrize("fault", ["shape", "dtype", "bytes"])
def test_arrays_that_do_not_inflate_as_promised_are_refused(model, tmp_path, fault):
    meta, arrays = model.compress()._saved.dump()
    layout = meta["learned"]["packed"]
    if fault == "bytes":
        arrays = arrays | {"state.biases": arrays["state.biases"][5:]}
    else:
        layout["state.biases"] = ["float32", [10**15]] if fault == "shape" else ["object", [10]]
    container.write_model(tmp_path / "bad", meta, arrays)

    with pytest.raises(ValueError, match="bad: not a usable model"):
        Wsabie.load(tmp_path / "bad")


def test_the_command(model, tmp_path):
    whole, small = str(tmp_path / "whole"), str(tmp_path / "small")
    model.save(whole)

    done = CliRunner().invoke(main, ["compress", whole, "-o", small])
    refused = CliRunner().invoke(main, ["compress", whole, "-o", whole])

    assert done.exit_code == 0
    assert_same_model(Wsabie.load(small), model.compress())
    assert refused.exit_code == 1
    assert_same_model(Wsabie.load(whole), model)

"""Which documents a review offers first."""

import pytest

from wsabie_text import Wsabie
from wsabie_text.review.order import next_documents


@pytest.fixture(scope="module")
def model():
    return Wsabie([("dense loaf", ["bread"]), ("bitter espresso", ["coffee"])] * 20, workers=1)


@pytest.mark.parametrize("unclear", ["loaf espresso", "qqq"])
def test_every_other_document_is_a_close_call_and_the_rest_are_not_chosen_so(model, unclear):
    texts = ["dense loaf", "bitter espresso"] * 85 + [unclear] * 30
    chosen = next_documents(model, texts)

    assert len(set(chosen)) == 20 and texts[chosen[0]] == unclear
    assert 10 <= sum(texts[place] == unclear for place in chosen) <= 15  # 3 by chance


@pytest.mark.parametrize("size", [0, 1, 7])
def test_the_last_documents_are_all_offered(model, size):
    assert sorted(next_documents(model, ["dense loaf"] * size)) == list(range(size))


def test_only_a_sample_of_a_large_pile_is_read(model):
    read = []

    class Pile:
        def __len__(self):
            return 10**9

        def __getitem__(self, place):
            read.append(place)
            return "dense loaf"

    assert set(next_documents(model, Pile())) < set(read)
    assert len(read) == 200 and max(read) > 10**8

"""Each form that documents and tags may take."""

import numpy as np
import pytest
import scipy.sparse as sp
from gensim.corpora import Dictionary, MmCorpus
from gensim.interfaces import TransformedCorpus
from gensim.matutils import corpus2csc
from gensim.models import LsiModel, TfidfModel
from gensim.models.doc2vec import TaggedDocument

from wsabie_text import Wsabie


@pytest.fixture(scope="module")
def tokens(recipes):
    return [text.lower().strip("?").split() for text, _ in recipes]


@pytest.fixture(scope="module")
def tags(recipes):
    return [labels for _, labels in recipes]


@pytest.fixture(scope="module")
def dictionary(tokens):
    return Dictionary(tokens)


@pytest.fixture(scope="module")
def bows(tokens, dictionary):
    return [dictionary.doc2bow(words) for words in tokens]


@pytest.fixture(scope="module")
def bow_model(bows, tags, dictionary):
    return Wsabie(bows, tags=tags, id2word=dictionary, workers=1)


def test_tagged_documents(tokens, tags):
    model = Wsabie(map(TaggedDocument, tokens, tags))

    assert model.predict(TaggedDocument(["espresso"], []))[0][0] == "coffee"


def test_an_iterator_may_reuse_one_list(tokens, tags):
    def reusing(items):
        buffer = []
        for item in items:
            buffer[:] = item
            yield buffer

    model = Wsabie(reusing(tokens), tags=reusing(tags))

    assert model.evaluate(tokens, tags=tags)["p@1"] > 0.95


@pytest.mark.parametrize("form", ["mm", "csr", "coo", "array", "pairs", "tokens"])
def test_every_form_of_the_same_counts_gives_the_same_model(
    form, bow_model, bows, tokens, tags, dictionary, tmp_path
):
    matrix = corpus2csc(bows).T
    MmCorpus.serialize(str(tmp_path / "corpus.mm"), bows)
    corpus = {
        "mm": MmCorpus(str(tmp_path / "corpus.mm")),
        "csr": sp.csr_matrix(matrix),
        "coo": sp.coo_array(matrix),
        "array": matrix.toarray(),
        "pairs": [[(i, 1) for i, n in reversed(bow) for _ in range(n)] for bow in bows],
        "tokens": tokens,
    }[form]

    model = Wsabie(corpus, tags=tags, id2word=dictionary, workers=1)

    assert list(model.predict_many(corpus)) == list(bow_model.predict_many(bows))


def test_counts_get_tfidf_and_other_weights_do_not(bows, tags):
    def weighting(corpus, **options):
        return Wsabie(corpus, tags=tags, epochs=1, **options).info()["weighting"]

    weighted = TfidfModel(bows)[bows]

    assert [weighting(bows), weighting(weighted)] == ["tfidf", "none"]
    assert weighting(bows, weighting="none") == "none"
    assert weighting(weighted, weighting="tfidf") == "tfidf"


@pytest.mark.parametrize("named", [False, True])
def test_a_gensim_pipeline(bows, tags, dictionary, named):
    tfidf = TfidfModel(bows)
    lsi = LsiModel(tfidf[bows], num_topics=60, random_seed=1)
    corpus = lsi[tfidf[bows]]

    model = Wsabie(corpus, tags=tags, id2word=dictionary if named else None, workers=1)

    assert model.evaluate(corpus, tags=tags)["p@1"] > 0.85
    with pytest.raises(TypeError, match="works on vectors"):
        model.predict("espresso")


def test_a_model_with_a_dictionary_reads_text_and_keeps_its_own_copy(bows, tokens, tags):
    dictionary = Dictionary(tokens)
    model = Wsabie(bows, tags=tags, id2word=dictionary)
    bow = dictionary.doc2bow(["espresso"])
    dictionary.filter_extremes(no_below=3)

    assert model.id2word.doc2bow(["espresso"]) == bow
    assert model.predict("Espresso!") == model.predict(bow)
    assert model.predict(bow)[0][0] == "coffee"
    assert "espresso" in model.wv


def test_feature_ids_are_kept_and_cost_nothing_unless_used():
    model = Wsabie([([(2_000_000_000, 1)], ["far"]), ([(3, 1)], ["near"])] * 5)

    assert sorted(model.wv.index_to_key) == [3, 2_000_000_000]
    assert model.predict([(2_000_000_000, 1), (77, 5)])[0][0] == "far"
    assert model.predict([(77, 5)]) == []
    assert model.id2word is None


def test_a_text_model_takes_bags_of_its_own_words(recipes):
    model = Wsabie(recipes, workers=1)
    bow = model.id2word.doc2bow(["espresso", "bitter", "espresso"])

    expected = model.predict("espresso, bitter, espresso")
    assert dict(model.predict(bow)) == pytest.approx(dict(expected), rel=1e-4)
    with pytest.raises(ValueError, match=r"model\.id2word"):
        model.predict([(10**6, 1)])


def test_the_model_is_a_gensim_transformation(bow_model, bows):
    one, many = bow_model[bows[0]], bow_model[bows]

    named = {bow_model.lv.index_to_key[i]: score for i, score in one}
    assert one == sorted(one)
    assert named == dict(bow_model.predict(bows[0], None, threshold=0.01))
    assert isinstance(many, TransformedCorpus)
    assert len(many) == len(bows)
    assert next(iter(many)) == one == next(iter(bow_model[corpus2csc(bows).T]))
    assert list(bow_model[[[], bows[0]]]) == [[], one]
    assert list(bow_model[[["12", "34"]]]) == [[]]


@pytest.mark.parametrize("form", [np.array, sp.csr_matrix])
def test_tags_may_be_an_indicator_matrix(form):
    model = Wsabie(["red", "blue", "violet"] * 4, tags=form([[1, 0, 0], [0, 0, 1], [1, 0, 1]] * 4))

    assert model.lv.index_to_key == [0, 2]
    assert model.predict("blue")[0][0] == 2


def test_an_array_of_another_width_is_refused():
    model = Wsabie(np.eye(3), tags=[["a"], ["b"], ["c"]])

    assert model.predict(sp.csr_matrix([[0, 2.0, 0]]))[0][0] == "b"
    with pytest.raises(ValueError, match="4 features, where the model has 3"):
        model.predict(np.ones(4))


GOOD_TEXT, GOOD_VECTOR = ("fine", ["a"]), ([(0, 1.0)], ["a"])


@pytest.mark.parametrize(
    ("corpus", "message"),
    [
        ([], "empty"),
        ("train.txt", "read_corpus"),
        ({"text": ["a"]}, "keys"),
        (["just text"], "document 1 .* tags="),
        ([[(0, 1), (1, 1)]], "document 1 .* tags="),
        ([("text", [])], "none of the 1 documents has a tag"),
        ([("", ["a"])], "empty"),
        ([("?", ["a"])], "no word"),
        ([GOOD_TEXT, ("text", "news")], r"document 2: .* pass \['news'\]"),
        ([GOOD_TEXT, ("text", [1.5])], "document 2: a label must be"),
        ([GOOD_TEXT, ("text", [0, 1, 0])], "document 2: .* indicator"),
        ([("untagged", []), GOOD_TEXT, (None, ["a"])], "document 3: expected text"),
        ([GOOD_TEXT, (b"bytes", ["a"])], "document 2: expected text"),
        ([GOOD_TEXT, GOOD_VECTOR], "document 2: expected text"),
        ([GOOD_VECTOR, GOOD_TEXT], "document 2: this is text"),
        ([GOOD_VECTOR, ([4, 8], ["a"])], "document 2: expected"),
        ([GOOD_VECTOR, ([(-1, 1)], ["a"])], "document 2: feature -1"),
        ([GOOD_VECTOR, ([(0.5, 1)], ["a"])], "document 2: feature 0.5"),
        ([GOOD_VECTOR, ([(3, np.nan)], ["a"])], "document 2: feature 3: its weight is nan"),
    ],
)
def test_bad_documents_are_named(corpus, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Wsabie(corpus)


@pytest.mark.parametrize(("documents", "tags"), [(2, 3), (3, 2)])
def test_documents_and_tags_must_be_equally_many(documents, tags):
    with pytest.raises(ValueError, match="end after 2"):
        Wsabie(["text"] * documents, tags=[["a"]] * tags)

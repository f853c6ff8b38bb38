import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.utils.estimator_checks import parametrize_with_checks

from wsabie_text import Wsabie
from wsabie_text.sklearn import WsabieClassifier

TOPICS = ["knead dough yeast", "brew espresso beans", "grill steak rare"]
TEXTS = [f"{TOPICS[i % 3]} word{i}" for i in range(30)] + [f"{TOPICS[0]} extra"]
KINDS = np.arange(31) % 3
NAMES = np.array(["bread", "coffee", "meat"])[KINDS]
LISTS = [[["bread", "oven"], ["coffee"], []][kind] for kind in KINDS]
MARKS = MultiLabelBinarizer(classes=["bread", "coffee", "unused", "oven"]).fit_transform(LISTS)


def fitted(X, y, **options):
    return WsabieClassifier(random_state=1, **options).fit(X, y)


# As for scikit-learn's own SGDClassifier: the order of the steps is random.
BY_CHANCE = {
    f"check_sample_weight_equivalence_on_{kind}_data": "weights equal copies only on average"
    for kind in ("dense", "sparse")
}


@pytest.mark.slow
@parametrize_with_checks([WsabieClassifier()], expected_failed_checks=lambda _: BY_CHANCE)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "form",
    [
        np.array,
        pd.Series,
        lambda texts: pd.Series(texts, index=range(len(texts), 0, -1)),
        lambda texts: pd.DataFrame({"text": texts}),
        lambda texts: np.array(texts)[:, None],
        lambda texts: [text.split() for text in texts],
        lambda texts: pd.Series([text.split() for text in texts]),
    ],
)
def test_text_comes_in_any_container(form):
    classifier = fitted(form(TEXTS), NAMES)
    assert classifier.predict(form(["espresso", "rare steak"])).tolist() == ["coffee", "meat"]


@pytest.mark.parametrize("form", [sparse.coo_array, np.array, pd.DataFrame])
def test_every_form_of_a_matrix_gives_the_same_model(form):
    X = TfidfVectorizer().fit_transform(TEXTS)
    expected = fitted(X, NAMES).predict_proba(X)
    other = form(X.toarray())
    assert fitted(other, NAMES).predict_proba(other) == pytest.approx(expected)


@pytest.mark.parametrize(
    "y",
    [
        KINDS * 7 - 7,
        KINDS.astype(float),
        KINDS == 1,
        np.array(["", "0", "∅"])[KINDS],
        pd.Series(NAMES, dtype="category"),
        pd.Series(KINDS, dtype="Int64"),
        KINDS.astype("datetime64[D]"),
    ],
)
def test_single_labels_keep_their_type(y):
    classifier = fitted(TEXTS, y)
    predicted = classifier.predict(TEXTS)
    assert predicted.tolist() == np.asarray(y).tolist()
    assert predicted.dtype == np.asarray(y).dtype
    assert classifier.score(TEXTS, y) == 1


@pytest.mark.parametrize(
    "form", [np.array, lambda y: y.astype(bool), sparse.csr_matrix, sparse.csc_array]
)
def test_an_indicator_matrix_comes_back_in_its_form(form):
    y = form(MARKS)
    classifier = fitted(TEXTS, y)
    predicted = classifier.predict(TEXTS)
    assert (type(predicted), predicted.dtype) == (type(y), y.dtype)
    assert (predicted != y).sum() == 0
    assert not classifier.predict_proba(TEXTS)[:, 2].any()


@pytest.mark.parametrize("form", [list, pd.Series, lambda y: list(map(set, y))])
def test_lists_of_labels_come_back_as_lists_and_an_empty_one_is_learned(form):
    classifier = fitted(TEXTS, form(LISTS))
    assert classifier.classes_.tolist() == ["bread", "coffee", "oven"]
    assert list(map(sorted, classifier.predict(TEXTS))) == LISTS
    assert classifier.score(TOPICS, [["oven", "bread"], ["coffee", "new"], []], [1, 2, 1]) == 0.5


def test_predictions_are_those_of_wsabie(recipes):
    texts, tags = map(list, zip(*recipes, strict=True))
    options = {"language": "english", "vector_size": 32, "epochs": 3}
    classifier = fitted(texts, tags, **options)
    model = Wsabie(recipes, workers=1, seed=1, **options)
    expected = [[tag for tag, _ in found] for found in model.predict_many(texts, None, "auto")]
    assert classifier.predict(texts) == expected
    marks = MultiLabelBinarizer(classes=classifier.classes_).fit_transform(expected)
    assert ((classifier.predict_proba(texts) >= model.threshold) == marks).all()
    assert ((classifier.decision_function(texts) >= 0) == marks).all()


def test_an_empty_document_gets_the_class_shares_or_no_labels():
    single = fitted([*TEXTS, ""], [*NAMES, "only-empty"])
    assert single.predict(["", "zzz"]).tolist() == ["bread", "bread"]
    assert single.predict_proba([[]])[0] == pytest.approx(np.array([11, 10, 10, 1]) / 32)
    assert single.predict_proba(TOPICS).sum(axis=1) == pytest.approx(1)
    assert np.isfinite(single.decision_function(["", *TOPICS])).all()
    several = fitted(TEXTS, MARKS)
    assert several.predict([""]).tolist() == [[0, 0, 0, 0]]
    assert (several.decision_function([""]) < 0).all()


@pytest.mark.parametrize("vectorised", [False, True])
def test_partial_fit_learns_a_new_class_and_keeps_the_old(vectorised):
    X = TfidfVectorizer().fit_transform(TEXTS) if vectorised else np.array(TEXTS)
    old, classifier = KINDS != 0, WsabieClassifier(random_state=1)
    classifier.partial_fit(X[old], NAMES[old], classes=["coffee", "meat", "unused"])
    classifier.partial_fit(X[~old], NAMES[~old])
    assert classifier.classes_.tolist() == ["bread", "coffee", "meat", "unused"]
    assert classifier.score(X, NAMES) == 1
    assert not classifier.predict_proba(X)[:, 3].any()
    with pytest.raises(ValueError, match="one type"):
        classifier.partial_fit(X, KINDS)


def test_partial_fit_learns_a_column_that_was_empty():
    X, old, classifier = np.array(TEXTS), KINDS != 1, WsabieClassifier(random_state=1)
    classifier.partial_fit(X[old], MARKS[old]).partial_fit(X[~old], MARKS[~old])
    assert classifier.score(X, MARKS) == 1
    with pytest.raises(ValueError, match="column numbers"):
        classifier.partial_fit(X, MARKS, classes=[7])


def test_pickles_and_clones_agree():
    classifier = fitted(TEXTS, LISTS, label_texts={"oven": "hot box"})
    expected = classifier.predict_proba(TEXTS)
    assert (pickle.loads(pickle.dumps(classifier)).predict_proba(TEXTS) == expected).all()
    assert (clone(classifier).fit(TEXTS, LISTS).predict_proba(TEXTS) == expected).all()


def test_model_selection():
    classifier = WsabieClassifier(random_state=1)
    pipeline = make_pipeline(TfidfVectorizer(), classifier)
    grid = {"wsabieclassifier__min_count": [1, 2]}
    search = GridSearchCV(pipeline, grid, scoring="f1_micro", cv=2, error_score="raise")
    assert search.fit(TEXTS, MARKS).best_score_ > 0.9
    assert cross_val_score(classifier, TEXTS, LISTS, cv=KFold(2)).min() > 0.9
    assert cross_val_score(classifier, TEXTS, NAMES, cv=2, scoring="roc_auc_ovr").min() > 0.9


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ("one text", NAMES, "many samples"),
        (pd.DataFrame({"a": TEXTS, "b": KINDS}), NAMES, "text and 2 columns"),
        (pd.Series([None, *TEXTS[1:]]), NAMES, "document 1"),
        (TEXTS, NAMES[1:], "inconsistent numbers"),
        (TEXTS, pd.Series([None, *NAMES[1:]]), "missing values"),
        (TEXTS, [np.nan, *NAMES[1:]], "missing values"),
        (TEXTS, [1, *NAMES[1:]], "one type"),
        (TEXTS, ["bread", *LISTS[1:]], "give each sample a list"),
        (TEXTS, [[1], *LISTS[1:]], "one type"),
        (TEXTS, MARKS * 2, "only 0 and 1"),
        (TEXTS, (MARKS * 2).tolist(), "only 0 and 1"),
        (TEXTS, np.c_[NAMES, NAMES], "only 0 and 1"),
    ],
)
def test_bad_input_is_refused_and_leaves_no_stale_model(X, y, message):
    classifier = fitted(TOPICS, [0, 1, 2])
    with pytest.raises((TypeError, ValueError), match=message):
        classifier.fit(X, y)
    with pytest.raises(NotFittedError):
        classifier.predict(TOPICS)


def test_later_input_must_have_the_fitted_form():
    classifier = fitted(np.eye(3), [0, 1, 2])
    with pytest.raises(ValueError, match="fitted on a matrix"):
        classifier.predict(TOPICS)
    classifier.fit(TEXTS, MARKS)
    with pytest.raises(ValueError, match="fitted on texts"):
        classifier.predict(np.eye(3))
    with pytest.raises(ValueError, match="fitted on an indicator matrix"):
        classifier.score(TEXTS, NAMES)
    with pytest.raises(ValueError, match="3 columns"):
        classifier.score(TEXTS, MARKS[:, :3])


@pytest.mark.slow
def test_without_scikit_learn_the_error_names_the_extra():
    code = "import sys; sys.modules['sklearn'] = None; import wsabie_text.sklearn"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert 'pip install ".[sklearn]"' in result.stderr


def test_y_may_hold_the_names_of_a_vocabulary_of_uris():
    vocabulary = {f"http://example.org/{n}": name for n, name in enumerate(sorted(set(NAMES)))}

    assert fitted(TEXTS, NAMES, label_texts=vocabulary).predict(TOPICS).tolist() == [*NAMES[:3]]


def test_the_column_names_of_y_are_label_texts():
    y = pd.DataFrame(MARKS, columns=["sourdough", "ristretto", "unused", "p5993"])
    classifier = fitted(TEXTS, y)
    assert list(map(classifier.model_.name_of, [0, 1, 3])) == ["sourdough", "ristretto", "3"]
    assert classifier.predict_proba(["ristretto"])[0].argmax() == 1
    assert classifier.score(TEXTS, y[y.columns[::-1]]) == 1
    named = fitted(TEXTS, y, label_texts={"p5993": "oven", 0: "loaf"}).model_
    assert list(map(named.name_of, [0, 1, 3])) == ["loaf", "ristretto", "oven"]
    assert fitted(TEXTS, y, label_texts=False).model_.name_of(1) == "1"


def test_a_column_that_partial_fit_learns_later_has_its_name():
    X, old, classifier = np.array(TEXTS), KINDS != 1, WsabieClassifier(random_state=1)
    y = pd.DataFrame(MARKS, columns=["sourdough", "ristretto", "unused", "oven"])
    classifier.partial_fit(X[old], y[old]).partial_fit(X[~old], y[~old])
    assert classifier.model_.name_of(1) == "ristretto"


@pytest.mark.parametrize("X", [[None], pd.Series([np.nan]), pd.Series([None, "espresso"])])
def test_a_missing_text_gets_no_labels(X):
    assert fitted(TEXTS, LISTS).predict(X)[0] == []


def test_indexes_that_disagree_are_warned_of(caplog):
    fitted(pd.Series(TEXTS)[::-1], pd.Series(NAMES))
    assert "paired by position" in caplog.text

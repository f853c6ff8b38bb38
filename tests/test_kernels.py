import copy
import platform
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import reference
import scipy.sparse as sp

from wsabie_text._kernels import simd
from wsabie_text._kernels.classic import ClassicStepper
from wsabie_text._kernels.rows import add_to_labels, project, weigh
from wsabie_text._kernels.tables import Rows
from wsabie_text.tagging.ranking import Ranker
from wsabie_text.training.recipe import Shape, recipe_for
from wsabie_text.training.settings import Settings
from wsabie_text.training.state import State

WIDTHS = [1, 7, 24, 100, 128]  # with and without a remainder after whole SIMD registers


def rows_of(dense):
    matrix = sp.csr_matrix(dense, dtype=np.float32)
    return Rows(matrix.indptr.astype(np.int64), matrix.indices, matrix.data, matrix.shape[1])


def problem(documents=30, features=25, labels=40, **settings):
    """Random documents, their tags, a recipe, and a state that is well away from its start."""
    random = np.random.default_rng(0)
    x = random.random((documents, features)) * (random.random((documents, features)) < 0.3)
    x[:, 0] += 0.1
    x /= np.linalg.norm(x, axis=1, keepdims=True)
    y = random.random((documents, labels)) < 1.5 / labels
    y[np.arange(documents), random.integers(labels, size=documents)] = True
    recipe = recipe_for(Settings(**settings), Shape(documents, labels, 2, 8))
    recipe = replace(recipe, dropout=0)
    state = State.initial(recipe, features, labels, seed=1)
    noise = random.standard_normal(state.feature_vectors.shape)
    state.feature_vectors[:] = (
        0.5 * recipe.max_norm * noise / np.linalg.norm(noise, axis=1)[:, None]
    )
    return x, y, recipe, state


def test_the_portable_path_can_be_forced():
    simd.force_portable(True)
    forced = simd.instruction_set()
    simd.force_portable(False)

    assert forced == "portable"


@pytest.mark.skipif(platform.system() != "Linux", reason="reads the CPU's flags from /proc")
def test_avx2_is_chosen_exactly_where_the_cpu_has_it():
    flags = set(Path("/proc/cpuinfo").read_text().split())

    assert (simd.instruction_set() == "avx2") == ({"avx2", "fma"} <= flags)


@pytest.mark.parametrize("width", WIDTHS)
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"optimizer": "sgd"},
        {"rank_weights": "constant", "label_bias": False},
        {"rank_weights": [3, 2, 1], "max_norm": 0.3},
    ],
    ids=str,
)
def test_classic_steps_match_the_reference(instruction_set, width, settings):
    x, y, recipe, state = problem(algorithm="classic", vector_size=width, **settings)
    expected, before = copy.deepcopy(state), copy.deepcopy(state)
    stepper = ClassicStepper(state, recipe, rows_of(x), rows_of(y), recipe.rank_loss(40))

    loss = stepper.run(np.arange(10), 0.2, 0.1, 7)

    expected_loss = sum(
        reference.classic_step(
            expected, recipe, x[i], list(np.flatnonzero(y[i])), 0.2 - i / 100, reference.Draws(7, i)
        )
        for i in range(10)
    )
    assert loss == pytest.approx(expected_loss, rel=1e-3)
    assert not np.allclose(state.feature_vectors, before.feature_vectors)
    for name, array in vars(expected).items():
        np.testing.assert_allclose(getattr(state, name), array, rtol=2e-3, atol=2e-4, err_msg=name)


def test_the_sampled_rank_tracks_the_exact_rank():
    x, y, recipe, state = problem(documents=60, labels=1000, algorithm="classic", vector_size=8)
    recipe = replace(recipe, max_draws=1000)
    stepper = ClassicStepper(state, recipe, rows_of(x), rows_of(y), recipe.rank_loss(1000))
    exact, sampled = [], []
    for i in range(60):
        scores = reference.embedding_scores(state, recipe, x[i])
        exact.append((scores[~y[i]] > scores[y[i].argmax()] - 1).sum())
        sampled.append([stepper.estimate_rank(i, 1000 * seed) for seed in range(400)])
    exact, sampled = np.array(exact), np.array(sampled)

    # The draws are geometric, so it is the harmonic mean of N / draws that is unbiased.
    estimate = 1 / (1 / np.maximum(sampled, 1)).mean(axis=1)
    assert exact.min() < 150 and exact.max() > 900
    np.testing.assert_allclose(estimate, exact, rtol=0.2, atol=2)


@pytest.mark.parametrize(
    ("weights", "expected"),
    [
        ("harmonic", np.array([0, 12, 18, 22, 25]) / 25),
        ("constant", [0, 0.25, 0.5, 0.75, 1]),
        ([3, 1], [0, 0.75, 1, 1, 1]),
        ([1] * 9, [0, 0.25, 0.5, 0.75, 1]),
    ],
)
def test_rank_weights_add_up_to_the_rank_loss(weights, expected):
    recipe = recipe_for(Settings(rank_weights=weights), Shape(10, 4, 1, 1))

    np.testing.assert_allclose(recipe.rank_loss(4), expected, rtol=1e-6)


@pytest.mark.parametrize("width", WIDTHS)
def test_projection_is_a_matrix_product(instruction_set, width):
    x, y, _, state = problem(vector_size=width)
    x[3] = 0
    sums = np.zeros((40, width), np.float32)

    vectors = project(rows_of(x), state.feature_vectors)
    add_to_labels(rows_of(y), vectors, sums)

    np.testing.assert_allclose(vectors, x @ state.feature_vectors, atol=1e-5)
    np.testing.assert_allclose(sums, y.T @ vectors, atol=1e-5)


def test_weighting_is_sublinear_tfidf_at_unit_length():
    counts = np.array([[1, 0, 5], [0, 0, 0], [2, 2, 0]])
    idf = np.array([1, 2, 3], np.float32)
    rows = rows_of(counts)

    weigh(rows, idf)

    expected = np.where(counts, 1 + np.log(np.maximum(counts, 1)), 0) * idf
    expected /= np.maximum(np.linalg.norm(expected, axis=1, keepdims=True), 1e-9)
    np.testing.assert_allclose(rows.to_scipy().toarray(), expected, rtol=1e-6)


@pytest.mark.parametrize("k", [1, 5, 33, 200, 999])
def test_top_labels_match_a_full_sort(instruction_set, k):
    random = np.random.default_rng(k)
    # Small whole numbers are exact in float32, and tie often.
    vectors, table = (random.integers(-3, 4, (n, 19)).astype(np.float32) for n in (9, 200))
    biases = random.integers(-2, 3, 200).astype(np.float32)

    ids, scores = Ranker(table, biases).top(vectors, k)

    everything = vectors @ table.T + biases
    np.testing.assert_array_equal(ids, np.argsort(-everything, kind="stable")[:, :k])
    np.testing.assert_array_equal(scores, np.take_along_axis(everything, ids, axis=1))


@pytest.mark.parametrize(
    ("indptr", "ids", "cause"),
    [
        ([0, 2], [0, 3], "outside"),
        ([0, 2], [-1, 0], "outside"),
        ([0, 3], [0, 1], "span"),
        ([0, 5, 2], [0, 1], "order"),
    ],
)
def test_rows_that_would_read_out_of_bounds_are_refused(indptr, ids, cause):
    with pytest.raises(ValueError, match=cause):
        Rows(np.array(indptr), np.array(ids, np.int32), None, 3)


def test_a_stepper_refuses_a_state_of_another_size_and_an_absent_document():
    x, y, recipe, state = problem(algorithm="classic")
    loss = recipe.rank_loss(40)

    with pytest.raises(ValueError, match="shape"):
        ClassicStepper(state, recipe, rows_of(x), rows_of(np.hstack([y, y])), loss)
    with pytest.raises(IndexError):
        ClassicStepper(state, recipe, rows_of(x), rows_of(y), loss).run(np.array([30]), 1, 1, 1)

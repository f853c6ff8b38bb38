"""WarpLoss against the loss written out in NumPy."""

import doctest

import numpy as np
import pytest
from reference import warp_loss

torch = pytest.importorskip("torch")

from wsabie_text.neural import loss as loss_module  # noqa: E402
from wsabie_text.neural.loss import WarpLoss  # noqa: E402

LABELS = 12
TAGS = [[3], [0, 11, 5], [], list(range(LABELS)), [1, 2], list(range(1, LABELS))]
HARMONIC = 1 / np.arange(1, 5001)
DEVICES = ["cpu", *["cuda"] * torch.cuda.is_available()]


def random(*shape, dtype=torch.float64, device="cpu"):
    values = np.random.default_rng(shape).normal(size=shape)
    return torch.tensor(values, dtype=dtype, device=device, requires_grad=True)


def array(tensor):
    return tensor.detach().cpu().double().numpy()


def seeded(seed):
    return torch.Generator().manual_seed(seed)


def expected(scores, tags, alphas=HARMONIC, margin=1.0):
    each = [warp_loss(*one, alphas, margin) for one in zip(array(scores), tags, strict=True)]
    ranked = sum(0 < len(one) < scores.shape[1] for one in tags)
    return sum(loss for loss, _ in each) / ranked, np.array([slope for _, slope in each]) / ranked


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("margin", [0, 0.3, 1])
@pytest.mark.parametrize(
    ("rank_weights", "alphas"),
    [("harmonic", HARMONIC), ("constant", [1] * LABELS), ([4, 2, 2], [4, 2, 2])],
)
def test_value_and_gradient_match_the_reference(rank_weights, alphas, margin, device):
    scores = random(len(TAGS), LABELS, device=device)

    loss = WarpLoss(rank_weights, margin=margin)(scores, TAGS)
    loss.backward()

    value, gradient = expected(scores, TAGS, alphas, margin)
    assert loss.item() == pytest.approx(value, rel=1e-6)
    assert array(scores.grad) == pytest.approx(gradient, abs=1e-6)


@pytest.mark.parametrize("negatives", [None, LABELS, 1000])
def test_vectors_get_the_gradient_of_their_scores(negatives):
    vectors, labels, biases = random(len(TAGS), 4), random(LABELS, 4), random(LABELS)

    loss = WarpLoss(negatives=negatives)(vectors, TAGS, labels, biases)
    loss.backward()

    value, gradient = expected(vectors @ labels.T + biases, TAGS)
    assert loss.item() == pytest.approx(value, rel=1e-6)
    assert array(vectors.grad) == pytest.approx(gradient @ array(labels), abs=1e-6)
    assert array(labels.grad) == pytest.approx(gradient.T @ array(vectors), abs=1e-6)
    assert array(biases.grad) == pytest.approx(gradient.sum(0), abs=1e-6)


def test_ties_hinges_of_zero_and_masked_labels_match_the_reference():
    scores = torch.tensor([[2, 1, 1, 2, 2, -np.inf], [0, 0, 0, 0, 0, 0]], requires_grad=True)

    loss = WarpLoss()(scores, [0, 4])
    loss.backward()

    value, gradient = expected(scores, [[0], [4]])
    assert loss.item() == pytest.approx(value)
    assert array(scores.grad) == pytest.approx(gradient)


def test_every_form_of_targets_gives_the_same_loss():
    scores, ids = random(3, LABELS), [4, 0, 11]
    matrix = torch.eye(LABELS)[ids]
    forms = [ids, np.array(ids, np.uint8), torch.tensor(ids), list(torch.tensor(ids))]
    forms += [matrix, matrix.bool(), matrix.bfloat16(), matrix.numpy(), matrix.to_sparse()]
    forms += [[(4, 4), {0}, torch.tensor([11])]]

    losses = [WarpLoss()(scores, targets).item() for targets in forms]

    assert losses == pytest.approx([expected(scores, [[4], [0], [11]])[0]] * len(forms))


@pytest.mark.parametrize("negatives", [None, 3])
@pytest.mark.parametrize("tags", [[], [[]], [[], range(LABELS)]])
def test_a_batch_with_nothing_to_rank_has_no_loss_and_no_gradient(tags, negatives):
    vectors = random(len(tags), 4)

    loss = WarpLoss(negatives=negatives)(vectors, tags, random(LABELS, 4))
    loss.backward()

    assert loss.item() == 0
    assert not vectors.grad.any()


@pytest.mark.parametrize("rank_weights", ["harmonic", "constant"])
def test_sampling_estimates_the_full_loss_and_gradient(rank_weights):
    vectors, labels, biases = random(8, 3), random(1000, 3), random(1000)
    tags = [list(range(row, 1000, 97 * (row + 1))) for row in range(8)]
    full = WarpLoss(rank_weights)(vectors, tags, labels, biases)
    sampler, generator = WarpLoss(rank_weights, negatives=100), seeded(1)

    draws = [sampler(vectors, tags, labels, biases, generator=generator) for _ in range(200)]
    mean = torch.stack(draws).mean()

    exact, estimate = (torch.autograd.grad(loss, vectors)[0] for loss in (full, mean))
    assert len({draw.item() for draw in draws}) == len(draws)
    assert mean.item() == pytest.approx(full.item(), rel=0.02)
    assert (estimate - exact).norm() < 0.05 * exact.norm()


def test_drawn_true_labels_are_neither_negatives_nor_counted_in_the_scaling():
    # The false labels are alike, so a draw with any of them gives the exact loss.
    scores, tags = torch.tensor([[0.5, 0, 0.2] + [0.3] * 5], requires_grad=True), [[0, 1, 2]]

    draws = [WarpLoss(negatives=4)(scores, tags, generator=seeded(s)).item() for s in range(20)]

    assert draws == pytest.approx([expected(scores, tags)[0]] * 20)


def test_a_draw_of_only_true_labels_gives_no_loss_and_no_gradient():
    scores = random(1, 1000)

    loss = WarpLoss(negatives=1)(scores, [range(999)], generator=seeded(0))
    loss.backward()

    assert loss.item() == 0
    assert not scores.grad.any()


def test_the_generator_decides_the_draw_for_scores_and_vectors_alike():
    vectors, labels, biases, loss = random(6, 4), random(50, 4), random(50), WarpLoss(negatives=9)
    before = torch.get_rng_state()

    from_vectors = loss(vectors, TAGS, labels, biases, generator=seeded(5))
    from_scores = loss(vectors @ labels.T + biases, TAGS, generator=seeded(5))

    assert from_vectors.item() == pytest.approx(from_scores.item())
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize(("negatives", "tags", "most"), [(20, 3, 2000 * 2), (None, 500, 64 * 2001)])
def test_no_tensor_is_larger_than_the_scores_that_are_needed(negatives, tags, most):
    sizes = []

    class Watch(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            result = function(*args, **(kwargs or {}))
            sizes.append(result.numel() if isinstance(result, torch.Tensor) else 0)
            return result

    with Watch():
        WarpLoss(negatives=negatives)(random(64, 2), [range(tags)] * 64, random(2000, 2))

    assert 0 < max(sizes) <= most


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
def test_low_precision_and_a_large_offset_lose_nothing_in_the_sums(dtype, device):
    scores = (random(2, 5000, device=device).detach() * 8 + 1000).to(dtype).requires_grad_()

    loss = WarpLoss()(scores, [[1], [2, 3]])
    loss.backward()

    value, gradient = expected(scores, [[1], [2, 3]])
    assert loss.item() == pytest.approx(value, rel=1e-5)
    assert array(scores.grad) == pytest.approx(gradient, rel=0.01, abs=1e-7)


def test_autocast_takes_half_vectors_with_single_label_vectors():
    vectors, labels = random(6, 4, dtype=torch.bfloat16), random(LABELS, 4, dtype=torch.float32)

    with torch.autocast("cpu"):
        loss = WarpLoss()(vectors, TAGS, labels)

    assert loss.item() == pytest.approx(expected(vectors.float() @ labels.T, TAGS)[0], rel=1e-5)


@pytest.mark.parametrize("place", [0, 1])
def test_a_score_that_is_not_a_number_shows_in_the_loss(place):
    scores = torch.tensor([[5.0, 0, 0]])
    scores[0, place] = np.nan

    assert WarpLoss()(scores, [0]).isnan()


def test_training_goes_on_after_a_first_call_in_inference_mode():
    scores, loss = random(1, 7), WarpLoss([3, 1])
    with torch.inference_mode():
        loss(scores, [0])

    loss(scores, [0]).backward()

    assert array(scores.grad) == pytest.approx(expected(scores, [[0]], [3, 1])[1])


SCORES = torch.zeros(2, 3)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((SCORES.numpy(), [0, 1]), TypeError, "scores must be a floating-point tensor"),
        ((SCORES.long(), [0, 1]), TypeError, "not torch.int64"),
        ((SCORES[0], [0]), ValueError, r"shape \(batch, labels\), not \(3,\)"),
        ((SCORES[:, :0], [[], []]), ValueError, "no labels"),
        ((SCORES, [0, 1], torch.zeros(5, 4)), ValueError, r"\(labels, size=3\), not \(5, 4\)"),
        ((SCORES, [0, 1], torch.zeros(5, 3), torch.zeros(4)), ValueError, r"biases .*labels=5"),
        ((SCORES, [0, 1], None, torch.zeros(3)), ValueError, "biases go with label_vectors"),
        ((SCORES, None), TypeError, "targets must be a 0/1 matrix"),
        ((SCORES, [0]), ValueError, "1 targets for a batch of 2"),
        ((SCORES, [0, 3]), ValueError, r"targets\[1\] has the id 3; ids go from 0 to 2"),
        ((SCORES, [[0, -1], []]), ValueError, r"targets\[0\] has the id -1"),
        ((SCORES, torch.tensor([0.0, 1.0])), TypeError, "not an integer id"),
        ((SCORES, [True, False]), TypeError, "not an integer id"),
        ((SCORES, [["cat"], []]), TypeError, "'cat', not an integer id"),
        ((SCORES, torch.tensor([[0], [1]])), ValueError, r"labels=3\), not \(2, 1\)"),
        ((SCORES, SCORES + 0.5), ValueError, "only 0 and 1"),
        ((SCORES, [[0, 1, 0], [1, 0, 0]]), ValueError, "0/1 matrix as a tensor"),
    ],
)
def test_wrong_arguments_are_named(arguments, error, message):
    with pytest.raises(error, match=message):
        WarpLoss()(*arguments)


@pytest.mark.parametrize(
    "option", [{"rank_weights": "top"}, {"rank_weights": [1, 2]}, {"margin": -1}, {"negatives": 0}]
)
def test_wrong_options_are_named(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        WarpLoss(**option)


def test_the_example_in_the_docstring_runs():
    result = doctest.testmod(loss_module)

    assert result.attempted
    assert not result.failed

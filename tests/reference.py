"""The training steps in plain NumPy, for the kernels to be compared with."""

import numpy as np

MASK = 2**64 - 1


class Draws:
    """The kernels' random numbers: SplitMix64, seeded by the document's number."""

    def __init__(self, seed, document):
        self.state = self.mix(seed + document)

    @staticmethod
    def mix(bits):
        bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9 & MASK
        bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB & MASK
        return bits ^ (bits >> 31)

    def below(self, count):
        self.state = (self.state + 0x9E3779B97F4A7C15) & MASK
        return (self.mix(self.state) >> 32) * count >> 32

    def other_than(self, excluded, count):
        while (label := self.below(count)) in excluded:
            pass
        return label


def step_rows(table, squares, gradient, rate, recipe, bound):
    """Move each row up its gradient, then back inside the norm bound."""
    gradient = gradient.reshape(len(table), -1)
    if recipe.optimizer == "adagrad":
        squares += (gradient**2).sum(axis=1)
        gradient = gradient / np.sqrt(squares)[:, None]
    table += rate * gradient.reshape(table.shape)
    if bound:
        table /= np.maximum(np.linalg.norm(table, axis=1) / bound, 1)[:, None]


def descend(state, recipe, x, push, alpha):
    """One update of the embedding; `push` is minus the gradient of the loss in the scores."""
    x = recipe.gain * x[: len(state.feature_vectors)]
    vector, pull, bound = x @ state.feature_vectors, push @ state.label_vectors, recipe.max_norm
    step_rows(
        state.label_vectors, state.label_squares, np.outer(push, vector), alpha, recipe, bound
    )
    step_rows(state.biases, state.bias_squares, push, alpha * recipe.bias_share, recipe, None)
    rate = alpha * recipe.feature_share
    step_rows(state.feature_vectors, state.feature_squares, np.outer(x, pull), rate, recipe, bound)


def embedding_scores(state, recipe, x):
    vector = recipe.gain * x[: len(state.feature_vectors)] @ state.feature_vectors
    return state.label_vectors @ vector + state.biases


def classic_step(state, recipe, x, tags, alpha, draws):
    """One document's WARP step. Returns its loss."""
    scores = embedding_scores(state, recipe, x)
    n, rank_loss = len(scores), recipe.rank_loss(len(scores))
    limit, push, loss = min(recipe.max_draws, n - len(tags)), np.zeros(n), 0
    for true in tags:
        for t in range(limit):
            if t % 4 == 0:  # the kernel draws four at a time
                burst = [draws.other_than(tags, n) for _ in range(4)]
            hinge = recipe.margin - scores[true] + scores[burst[t % 4]]
            if hinge > 0:
                weight = rank_loss[(n - len(tags)) // (t + 1)]
                push[true] += weight
                push[burst[t % 4]] -= weight
                loss += weight * hinge
                break
    descend(state, recipe, x, push, alpha)
    return loss


def cutoff(values, wanted):
    """A level that about `wanted` of the values exceed."""
    low, high = 0, max(values.max(initial=0), 0)
    level = high / 4
    for _ in range(12):
        above = (values > level).sum()
        if abs(above - wanted) <= wanted // 8:
            break
        low, high = (level, high) if above > wanted else (low, level)
        level = (low + high) / 2
    return level


def share_out(scores, recipe, tags, weights):
    """Minus the gradient in the scores; `weights` is 0 for labels that are not candidates."""
    push, rank_loss = np.zeros(len(scores)), recipe.rank_loss(len(scores))
    for true in tags:
        hinges = np.maximum(recipe.margin - scores[true] + scores, 0) * (weights > 0)
        if hinges.any():
            weight = rank_loss[(hinges > 0).sum()] / np.sqrt(len(tags))
            push[true] += weight
            push -= weight * weights * hinges**2 / (weights * hinges**2).sum()
    return push


def sampled_negatives(recipe, all_tags, n, draws):
    _, frequent, uniform = recipe.negatives
    sampled = [all_tags[draws.below(len(all_tags))] for _ in range(frequent)]
    return sampled + [draws.below(n) for _ in range(uniform)]


def pooled_step(state, sparse, support, recipe, x, tags, sampled, alpha):
    """One document's pooled step. `sparse` is dense here, and `support` marks its entries."""
    dense, sparse_scores = embedding_scores(state, recipe, x), x @ sparse
    weights, hard = np.zeros(len(dense)), recipe.negatives[0]
    weights[sampled] = recipe.importance
    weights[sparse_scores > cutoff(np.delete(sparse_scores, [*sampled, *tags]), hard)] = 1
    weights[tags] = 0

    push = share_out(dense + sparse_scores, recipe, tags, weights)
    sparse += alpha * recipe.sparse_share * np.outer(x, push) * support
    alone = recipe.solo_gain * (dense - state.biases) + state.biases
    descend(state, recipe, x, push + recipe.solo * share_out(alone, recipe, tags, weights), alpha)


def warp_loss(scores, tags, alphas, margin):
    """One object's exact WARP loss, divided by L(N), and its gradient in the scores."""
    loss, gradient = 0.0, np.zeros(len(scores))
    for true in tags:
        hinges = margin - scores[true] + scores
        violators = [i for i in range(len(scores)) if i not in tags and hinges[i] > 0]
        if k := len(violators):
            weight = sum(alphas[:k]) / sum(alphas[: len(scores)])
            loss += weight / k * hinges[violators].sum()
            gradient[violators] += weight / k
            gradient[true] -= weight
    return loss, gradient

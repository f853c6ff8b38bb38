"""How much a document's lead counts, and how long a document the model is prepared for.

Training gains from rows in which a title weighs more, so the weight is chosen before it: by what
plain counting in a sample of the corpus says about held-out documents of that sample.
"""

import logging
from collections.abc import Callable

import numpy as np

from wsabie_text._kernels.rows import emphasise, fingerprints
from wsabie_text._kernels.tables import Rows
from wsabie_text.evaluation import metrics
from wsabie_text.features.encoder import Encoder
from wsabie_text.features.inputs import Batch
from wsabie_text.features.text import TextEncoder
from wsabie_text.features.tokens import Tokens
from wsabie_text.labels.index import Labels
from wsabie_text.scoring.ranking import Ranker
from wsabie_text.scoring.settings import Settings
from wsabie_text.training.cooccurrence import Cooccurrence
from wsabie_text.training.data.corpus import EncodedCorpus
from wsabie_text.training.data.reading import Sample
from wsabie_text.training.engine import LocalEngine
from wsabie_text.training.holdout import Ranking

logger = logging.getLogger(__name__)

MOST_SAMPLED = 4000, 4_000_000  # documents, and bytes of tokens
_WEIGHTS = (0.0, 0.25, 0.5)  # the last that is a sure gain; counting overrates more
_AMONG_TITLES = 0.8  # a model that knows only titles is at its best on the title of a long text
_FEWEST_JUDGED = 20
_LABELS_PER_FEATURE = 16
_DEPTH = 10


def prepare_for_long_texts(
    encoder: Encoder, labels: Labels, settings: Settings, sample: Callable[[], list[Sample]]
) -> None:
    """Set the encoder's `reach` and `lead_weight`."""
    if (text := encoder.textual) is None or settings.algorithm != "pooled":
        return
    parts = sample()
    tokens = Tokens.joined([part[0] for part in parts])
    text.reach = max(2 * int(np.quantile(tokens.sizes, 0.99)), 200)
    if tokens.has_body.mean() < 0.05:
        text.lead_weight = _AMONG_TITLES
        return
    sampled = Labels(vocabulary=labels.vocabulary)
    tags = Rows(*sampled.add(tags for part in parts for tags in part[1]), None, len(sampled))
    rankings = _rankings(text, tokens, tags, sampled, settings.seed)
    if len(rankings[0].hits) >= _FEWEST_JUDGED:
        for weight, ranking in zip(_WEIGHTS, rankings, strict=True):
            gains = ranking.qualities - rankings[0].qualities
            if gains.mean() > gains.std() / np.sqrt(len(gains)):
                text.lead_weight = weight
    logger.info("held-out documents give the lead a weight of %g", text.lead_weight)


def _rankings(
    encoder: TextEncoder, tokens: Tokens, tags: Rows, labels: Labels, seed: int
) -> list[Ranking]:
    """Of the held-out documents, for each weight."""
    rows, leads = encoder.weighed(tokens.whole), encoder.weighed(tokens.leads(tokens.has_body))
    texts = [""] * len(labels) if labels.vocabulary is None else labels.texts()
    names = encoder.weighed(encoder.parse(Batch.of(texts)).whole)
    is_held = (fingerprints(rows, seed) < 0.4) & tokens.has_body
    held, rest = np.flatnonzero(is_held), np.flatnonzero(~is_held)
    if not len(rest):
        held, rest = rest, held
    engine = LocalEngine(EncodedCorpus(rows.take(rest), tags.take(rest)))
    counts = Cooccurrence.build(engine, names, _LABELS_PER_FEATURE)
    sparse = counts.shared.with_values(counts.share + counts.centroid + 0.5 * counts.named)
    blank = np.zeros((len(labels), 1), np.float32)
    ranker = Ranker(lambda part: np.zeros((len(part), 1), np.float32), blank, blank[:, 0], sparse)
    truth, leads, rankings = tags.take(held), leads.take(held), []
    for weight in _WEIGHTS:
        emphasise(mixed := rows.take(held), leads, weight)
        ids, scores = ranker.top(mixed, _DEPTH)
        rankings.append(Ranking(ids, scores, metrics.hits(ids, (truth.indptr, truth.ids))))
    return rankings

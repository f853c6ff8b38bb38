"""Choosing the documents that teach most. benchmarks/review_order.py compares other ways."""

import random
from collections.abc import Sequence

from wsabie_text.base import TaggingModel

_CANDIDATES = 10  # tagged for each one chosen, so the cost does not grow with the pile


def next_documents(model: TaggingModel, texts: Sequence[str], count: int = 20) -> list[int]:
    """The positions of the texts to review next. Offer them all before asking again.

    Every other one is a close call between its two best labels. The rest are random, so that texts
    of which the model can make nothing do not take up the whole review.
    """
    size = min(len(texts), _CANDIDATES * count)
    sample = random.Random(len(texts)).sample(range(len(texts)), size)
    margins = {}
    for place, tags in zip(sample, model.predict_many([texts[i] for i in sample], 2), strict=True):
        best, second, *_ = *(probability for _, probability in tags), 0.0, 0.0
        margins[place] = best - second
    pairs = zip(sorted(sample, key=margins.__getitem__), sample, strict=True)
    return [*dict.fromkeys(place for pair in pairs for place in pair)][:count]

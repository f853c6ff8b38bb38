"""The twin test: does `most_similar` find a label that means exactly the same?

Labels get opaque ids, and each one with 20 or more documents is split in two at random. The
score is the share of those halves that have the other half among their 10 nearest labels.
"""

import argparse
import random
from collections import Counter
from collections.abc import Sequence
from typing import Any

from wsabie_text import Wsabie, read_corpus

MOST_QUERIES = 4000


def twin_test(documents: Sequence[Any], **options: Any) -> float:
    coin = random.Random(1)
    counts = Counter(label for _, tags in documents for label in tags)
    # Twins are 2i and 2i + 1.
    ids = {label: 2 * (i + 1) for i, label in enumerate(counts)}
    relabelled = [
        (x, [ids[label] + (counts[label] >= 20 and coin.random() < 0.5) for label in tags])
        for x, tags in documents
    ]
    model = Wsabie(relabelled, workers=1, **options)
    used = {label for _, tags in relabelled for label in tags}
    twins = sorted(label for label in used if label ^ 1 in used)
    twins = coin.sample(twins, min(len(twins), MOST_QUERIES))
    return sum(twin ^ 1 in dict(model.most_similar(twin)) for twin in twins) / len(twins)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    parser.add_argument("--algorithm", default=argparse.SUPPRESS)
    parser.add_argument("--language", default=argparse.SUPPRESS)
    options = vars(parser.parse_args())
    print(f"{twin_test(list(read_corpus(options.pop('corpus'))), **options):.1%}")


if __name__ == "__main__":
    main()

"""Sharing a corpus's files out among workers."""

import os
from typing import Any

from wsabie_text._runtime import streams
from wsabie_text.formats.corpus import Corpus


def checked_files(documents: Any) -> Corpus:
    if not isinstance(documents, Corpus):
        raise TypeError(
            "a cluster's workers read the documents themselves, so pass them as "
            f"read_corpus([files or URLs]), not as a {type(documents).__name__}"
        )
    for location, name in zip(documents._locations, documents._names, strict=True):
        if streams.is_one_shot(location):
            raise ValueError(f"{name}: workers cannot read a stream; save it to a file")
    return documents


def grouped(corpus: Corpus, most: int) -> list[Corpus]:
    """At most so many groups of the files, as even as their sizes allow. URLs count alike."""
    paths = list(map(streams.local_path, corpus._locations))
    sizes = [1] * len(paths) if None in paths else [os.path.getsize(str(path)) for path in paths]
    groups: list[list[int]] = [[] for _ in range(min(most, len(sizes)))]
    loads = [0] * len(groups)
    for file in sorted(range(len(sizes)), key=lambda file: -sizes[file]):
        lightest = loads.index(min(loads))
        groups[lightest].append(file)
        loads[lightest] += sizes[file] + 1
    return [corpus._part(group) for group in sorted(map(sorted, groups))]

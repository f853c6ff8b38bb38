"""The shapes in which documents and tags arrive, brought to one form and cut into batches."""

import logging
import os
import sys
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import accumulate, zip_longest
from typing import Any, NamedTuple, TypeVar

import numpy as np

from wsabie_text._runtime.checks import DocumentTypeError, DocumentValueError
from wsabie_text._runtime.streams import is_one_shot, shown
from wsabie_text.formats import Corpus, read_corpus
from wsabie_text.formats.corpus import with_options
from wsabie_text.formats.document import AllZero, Run
from wsabie_text.labels.keys import Aliases, Label, checked_tags

logger = logging.getLogger(__name__)

T = TypeVar("T")

_BATCH_DOCUMENTS = 1024
_BATCH_SIZE = 1 << 19  # characters, tokens or entries
_UNKNOWN_SIZE = _BATCH_SIZE // 256
_END = object()


class MatrixRow(NamedTuple):
    """One row of a sparse matrix."""

    ids: np.ndarray
    values: np.ndarray
    width: int


@dataclass
class Batch:
    """Documents that follow each other, with the names that errors call them by."""

    items: list[Any] = field(default_factory=list)
    tags: list[list[Label]] = field(default_factory=list)
    places: list[tuple[int, Any]] = field(default_factory=list)

    @classmethod
    def of(cls, items: Iterable[Any]) -> "Batch":
        items = list(items)
        return cls(items, [[] for _ in items], [(i + 1, None) for i in range(len(items))])

    def select(self, indices: list[int]) -> "Batch":
        parts: tuple[list[Any], ...] = self.items, self.tags, self.places
        return Batch(*([part[i] for i in indices] for part in parts))

    def name(self, index: int) -> str:
        return _name(*self.places[index])

    def map(self, convert: Callable[[Any], T]) -> list[T]:
        """Convert each document; a complaint about one gets its name put in front."""
        results: list[T] = []
        try:
            results.extend(map(convert, self.items))
        except (DocumentTypeError, DocumentValueError) as error:
            raise _named(error, self.name(len(results))) from None
        return results


@dataclass(frozen=True)
class Batched:
    """Documents to be tagged that are in batches already."""

    batches: Iterator[Batch]
    may_read_ahead: bool


def _name(number: int, identifier: Any) -> str:
    return f"document {number}" + ("" if identifier is None else f" (id {identifier!r})")


def _named(error: Exception, name: str) -> Exception:
    return (TypeError if isinstance(error, TypeError) else ValueError)(f"{name}: {error}")


def is_sparse(value: Any) -> bool:
    # Nobody holds a sparse matrix without having imported SciPy, so tagging need not import it.
    module = sys.modules.get("scipy.sparse")
    return module is not None and module.issparse(value)


def _is_tensor(value: Any) -> bool:
    module = sys.modules.get("torch")
    return isinstance(value, getattr(module, "Tensor", ()))


def as_array(item: Any) -> Any:
    """A tensor, a pandas Series or a list of numbers as an array, and anything else as it is."""
    if _is_tensor(item):
        return item.detach().cpu().double().numpy()
    if type(item) is list:
        are_numbers = item and all(isinstance(value, (int, float, np.number)) for value in item)
        return np.array(item) if are_numbers else item
    return item.to_numpy() if hasattr(item, "to_numpy") else item


def is_text(item: Any) -> bool:
    """Whether a document is raw text or tokens, as opposed to a vector."""
    if isinstance(item, str):
        return True
    if isinstance(item, (list, tuple, np.ndarray)) and getattr(item, "ndim", 1) == 1:
        return len(item) > 0 and isinstance(item[0], str)
    return False


def is_several_texts(item: Any) -> bool:
    """Whether what should be tokens are all phrases of three words or more."""
    if not isinstance(item, list) or len(item) < 2:
        return False
    return all(isinstance(token, str) and len(token.split(None, 2)) > 2 for token in item)


def is_mixed(item: Any) -> bool:
    """Whether a document is a pair of text or tokens, and a dense vector."""
    if type(item) is not tuple or len(item) != 2 or not isinstance(item[1], np.ndarray):
        return False
    return (is_text(item[0]) or is_blank(item[0])) and item[1].dtype.kind in "iuf"


def is_blank(item: Any) -> bool:
    return isinstance(item, (str, list, tuple)) and len(item) == 0


def is_corpus(value: Any) -> bool:
    """Whether ``model[value]`` is given many documents and not one."""
    if is_sparse(value) or _is_tensor(value) or isinstance(value, np.ndarray):
        return value.ndim == 2
    if (
        isinstance(value, (str, MatrixRow))
        or _is_pair(value)
        or is_mixed(value)
        or not isinstance(value, Iterable)
    ):
        return False
    if not isinstance(value, (list, tuple)):
        return True
    if not value or not isinstance(value[0], (list, tuple, np.ndarray)):
        return False
    return not (len(value[0]) == 2 and isinstance(value[0][0], (int, float, np.number)))


def is_worth_reading_ahead(documents: Any) -> bool:
    """Whether there may be several batches, and none can be waiting for an earlier one's tags."""
    if isinstance(documents, Batched):
        return documents.may_read_ahead
    if isinstance(documents, Corpus):
        return not any(map(is_one_shot, documents._locations))
    if is_sparse(documents):
        return documents.shape[0] > _BATCH_DOCUMENTS
    return isinstance(documents, (list, tuple, np.ndarray)) and len(documents) > _BATCH_DOCUMENTS


def _is_pair(document: Any) -> bool:
    if not isinstance(document, tuple) or len(document) != 2:
        return False
    if hasattr(document, "tags") or isinstance(document[1], (list, set, frozenset)):
        return True
    return isinstance(document[1], tuple) and is_text(document[0])


def without_tags(document: Any) -> Any:
    """The object itself, if `document` is a ``TaggedDocument`` or another pair with tags."""
    return document[0] if type(document) is not str and _is_pair(document) else document


def _each(documents: Any) -> Iterable[Any]:
    if is_sparse(documents):
        if documents.ndim != 2:
            raise TypeError("a sparse matrix of documents needs two dimensions")
        matrix = documents.tocsr()
        return (
            MatrixRow(matrix.indices[start:end], matrix.data[start:end], matrix.shape[1])
            for start, end in zip(matrix.indptr[:-1], matrix.indptr[1:], strict=True)
        )
    if isinstance(documents, (str, bytes, os.PathLike)):
        documents = documents if os.path.exists(documents) else shown(documents)
    if isinstance(documents, (str, os.PathLike)) and os.fspath(documents).lower().endswith(".npy"):
        return _mapped(os.fspath(documents))
    if isinstance(documents, (str, os.PathLike)) and os.fspath(documents).lower().endswith(".npz"):
        raise TypeError(f"{documents} may hold several arrays; load it, and pass the matrix")
    if isinstance(documents, (str, bytes, os.PathLike)):
        raise TypeError(
            f"expected many documents, not the single {type(documents).__name__} "
            f"{str(documents)[:60]!r}; pass a list, or read_corpus(path) for a file"
        )
    if hasattr(documents, "batch_sampler"):
        raise TypeError("a DataLoader yields batches, not documents; pass its dataset")
    if isinstance(documents, Mapping) or hasattr(documents, "columns"):
        raise TypeError(
            f"a {type(documents).__name__} would be read as its keys; "
            "pass the texts (or for numbers, to_numpy()), and their labels as tags="
        )
    if not isinstance(documents, Iterable) and not hasattr(documents, "__getitem__"):
        raise TypeError(f"expected an iterable of documents, not {type(documents).__name__}")
    return np.asarray(documents) if isinstance(documents, np.matrix | np.memmap) else documents


def _mapped(path: str) -> np.ndarray:
    try:
        return np.asarray(np.load(os.path.expanduser(path), mmap_mode="r"))
    except (ValueError, EOFError) as error:
        raise ValueError(f"{path}: not a whole .npy file of numbers ({error})") from None


def as_sequence(documents: Any) -> Any:
    """The documents as something whose `len` and items are theirs, as a matrix's are not."""
    return list(_each(documents)) if is_sparse(documents) else documents


def _marked(columns: np.ndarray) -> Any:
    return columns if len(columns) else AllZero()


def _is_row(tags: Any) -> bool:
    """Whether tags that name no label are a row of zeros, and not merely empty."""
    return type(tags) is AllZero or (hasattr(tags, "numel") and tags.numel() > 0)


def _each_tag_list(tags: Any, untagged: str | None) -> Iterable[Any]:
    """Tag lists; a matrix of zeros and ones gives the numbers of the marked columns."""
    if hasattr(tags, "dim") and hasattr(tags, "cpu"):  # a tensor
        tags = tags.cpu().numpy()
    if isinstance(tags, np.ndarray) and tags.ndim == 1 and tags.dtype.kind in "iuU":
        return tags[:, None]  # a class for each document
    if is_sparse(tags):
        return (_marked(row.ids[row.values != 0]) for row in _each(tags))
    if isinstance(tags, np.ndarray) and tags.ndim == 2 and tags.dtype.kind in "biuf":
        # The 0 and 1 of a lone column may as well be two classes.
        may_mark = tags.shape[1] > 1 or untagged == "negative" or tags.dtype == bool
        if may_mark and tags.size and ((tags == 0) | (tags == 1)).all():
            return (_marked(np.flatnonzero(row)) for row in tags)
        return tags
    if isinstance(tags, (str, bytes, Mapping)) or not isinstance(tags, Iterable):
        raise TypeError(
            f"tags must hold a list of labels for each document, not {shown(tags)!r:.60}"
        )
    return tags


def _split(number: int, document: Any) -> tuple[Any, Any]:
    if isinstance(document, (tuple, list)) and len(document) == 2:
        first = document[0]
        two_entries = isinstance(first, tuple) and first and isinstance(first[0], (int, np.number))
        if not two_entries:
            return first, document[1]
    raise TypeError(
        f"document {number} is {document!r:.60}, not a TaggedDocument or an (x, tags) pair; "
        "for documents without their labels, pass those as tags="
    )


def _beside(documents: Any, tags: Any, untagged: str | None) -> Iterator[tuple[Any, Any]]:
    pairs = zip_longest(_each(documents), _each_tag_list(tags, untagged), fillvalue=_END)
    for done, (document, labels) in enumerate(pairs):
        if document is _END or labels is _END:
            ended, other = ("documents", "tags") if document is _END else ("tags", "documents")
            raise ValueError(
                f"the {ended} end after {done}, but there are more {other}; "
                "tags= needs one list of labels for each document"
            )
        yield document, labels


def _copy_and_size(item: Any) -> tuple[Any, int]:
    """An iterator may hand out one buffer again and again."""
    if type(item) is list or type(item) is np.ndarray:
        item = item.copy()
    elif is_mixed(item):
        return (item[0][:], item[1].copy()), len(item[0]) + item[1].size
    elif _is_tensor(item):
        return item.detach().clone(), item.numel()
    size = len(item) if isinstance(item, (str, list)) else getattr(item, "size", 0)
    return item, size if isinstance(size, int) else _UNKNOWN_SIZE  # an image's is a pair


def _batches(records: Iterable[tuple[Any, Any, Any]]) -> Iterator[Batch]:
    batch, size = Batch(), 0
    for item, tags, place in records:
        item, count = (item, len(item)) if type(item) is str else _copy_and_size(item)
        batch.items.append(item)
        batch.tags.append(tags)
        batch.places.append(place)
        size += count
        if len(batch.items) == _BATCH_DOCUMENTS or size >= _BATCH_SIZE:
            yield batch
            batch, size = Batch(), 0
    if batch.items:
        yield batch


def _corpus_batches(corpus: Corpus) -> Iterator[Batch]:
    """`_batches` without the copying and the tests of type, for a reader's own documents."""
    batch, size, number = Batch(), 0, 1
    for found in corpus._each(keeps_runs=True):
        if type(found) is not Run:
            item, own = found
            batch.items.append(item)
            batch.tags.append(own)
            batch.places.append((number, found.id))
            size, number = size + len(item), number + 1
            if size >= _BATCH_SIZE or len(batch.items) == _BATCH_DOCUMENTS:
                yield batch
                batch, size = Batch(), 0
            continue
        items, tags, ids = found
        # A batch ends at the same document however the file was read, since Dask counts on that.
        while items:
            ends = list(accumulate(map(len, items[: _BATCH_DOCUMENTS - len(batch.items)])))
            count = min(bisect_left(ends, _BATCH_SIZE - size) + 1, len(ends))
            batch.items += items[:count]
            batch.tags += tags[:count]
            batch.places += enumerate(ids[:count], number)
            size, number = size + ends[count - 1], number + count
            items, tags, ids = items[count:], tags[count:], ids[count:]
            if size >= _BATCH_SIZE or len(batch.items) == _BATCH_DOCUMENTS:
                yield batch
                batch, size = Batch(), 0
    if batch.items:
        yield batch


def plain_batches(documents: Any) -> Iterator[Batch]:
    """Batches of documents to be tagged. Tags that they carry are ignored."""
    if isinstance(documents, Batched):
        return documents.batches
    if isinstance(documents, Corpus):
        return _corpus_batches(documents)
    return _batches(
        (without_tags(document), None, (number, getattr(document, "id", None)))
        for number, document in enumerate(_each(documents), 1)
    )


def tagged_batches(
    documents: Any, tags: Any = None, aliases: Aliases | None = None, untagged: str | None = None
) -> Iterator[Batch]:
    """Batches of documents with checked tags, taken from the documents or from `tags`."""
    if aliases:
        return _resolved(tagged_batches(documents, tags, None, untagged), aliases)
    if tags is None and isinstance(documents, Corpus):  # its parsers have checked everything
        return _corpus_batches(documents)

    def records() -> Iterator[tuple[Any, Any, Any]]:
        source = _each(documents) if tags is None else _beside(documents, tags, untagged)
        for number, document in enumerate(source, 1):
            if tags is None:
                item, labels = _split(number, document)
            else:
                document, labels = document
                item = without_tags(document)
            place = number, getattr(document, "id", None)
            try:
                labels = checked_tags(labels) or (AllZero() if _is_row(labels) else [])
            except (DocumentTypeError, DocumentValueError) as error:
                raise _named(error, _name(*place)) from None
            yield item, labels, place

    return _batches(records())


def _resolved(batches: Iterable[Batch], aliases: Aliases) -> Iterator[Batch]:
    retired, names = 0, aliases.keys()
    for batch in batches:
        for place, tags in enumerate(batch.tags):
            if not names.isdisjoint(tags):
                meant = [aliases.get(tag, tag) for tag in tags]
                retired += meant.count(None)
                batch.tags[place] = [tag for tag in dict.fromkeys(meant) if tag is not None]
        yield batch
    if retired:
        logger.warning("left out %d tags that are retired, in the model or its vocabulary", retired)


def _explaining_labels(corpus: Corpus, batches: Iterable[Batch]) -> Iterator[Batch]:
    """Pass the batches on, and then speak of the files without labels."""
    yield from batches
    if lacking := list(corpus._unlabelled.values()):
        if len(lacking) == len(set(corpus._names)) and not corpus._options.has_negatives:
            raise ValueError(lacking[0])
        for message in lacking:
            logger.warning("%s", message)


def is_example(tags: list[Label], untagged: str | None) -> bool:
    """Whether a document with these tags is learned from, given the user's option `untagged`."""
    return bool(tags) or (type(tags) is AllZero if untagged is None else untagged == "negative")


def read_for(documents: Any, untagged: str | None) -> Any:
    """The documents. If they are files, their reader is told of the option `untagged`."""
    if untagged == "negative" and isinstance(documents, Corpus):
        return with_options(documents, has_negatives=True)
    return documents


def labelled_batches(
    documents: Any, tags: Any, aliases: Aliases, untagged: str | None = None
) -> Iterator[Batch]:
    """`tagged_batches` of a whole corpus, which is to be learned from or measured on."""
    documents = read_for(documents, untagged)
    batches = tagged_batches(documents, tags, aliases, untagged)
    are_files = tags is None and isinstance(documents, Corpus)
    return _explaining_labels(documents, batches) if are_files else batches


def training_source(documents: Any, corpus_file: Any = None) -> Any:
    """The documents, or those of the file that is given in their place."""
    if (documents is None) == (corpus_file is None):
        raise TypeError("pass either documents or corpus_file")
    return documents if corpus_file is None else read_corpus(corpus_file)

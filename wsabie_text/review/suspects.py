"""The list that `wsabie audit` writes, as documents to review."""

import logging
from collections import defaultdict

from wsabie_text._runtime.escaping import FORMULA
from wsabie_text._runtime.streams import source_name
from wsabie_text.formats import Document, read_corpus
from wsabie_text.formats.corpus import with_options
from wsabie_text.labels.keys import Aliases
from wsabie_text.review.documents import Item, Suspect, items_of, present
from wsabie_text.review.store import key_of

logger = logging.getLogger(__name__)

_PROBLEMS = ("wrong", "missing", "duplicate")


def suspected(source: str, documents: list[Document], aliases: Aliases) -> dict[str, Item]:
    """The documents on the list, in its order. A row that does not fit its document is left out."""
    items, name = items_of(documents), source_name(source)
    by_id: dict[str, list[Document]] = defaultdict(list)
    for document in documents:
        if document.words.strip():
            by_id[str(document.id)].append(document)
    # A table has only text, where the file may have numbers.
    typed = {str(tag): tag for document in documents for tag in document.tags}
    used = {*present(typed.values(), aliases)}  # an audit names no other label
    found: dict[str, Item] = {}
    rows, strays = _rows(source), []
    for id, cell, suspect in rows:
        (tag,) = present([typed.get(cell, cell)], aliases)
        keys = {
            key_of(document.words)
            for document in by_id.get(id, ())
            if (tag in present(document.tags, aliases)) == (suspect.problem == "wrong")
        }
        if len(keys) == 1 and tag in used:
            found.setdefault(key := keys.pop(), items[key]).suspects[tag] = suspect
        else:
            strays.append(f"the {suspect.problem} tag {cell!r:.60} of the id {id!r:.60}")
    if not rows:
        raise ValueError(f"{name} lists no wrong or missing tag, so there is nothing to review")
    if strays:
        message = f"{name}: {len(strays)} of {len(rows)} rows fit no single document, such as "
        if 4 * len(strays) > len(rows):
            raise ValueError(f"{message}{strays[0]}; run the audit on this very file")
        logger.warning("%s%s; they are left out", message, strays[0])
    return found


def task_of(items: dict[str, Item]) -> str:
    """A name for the work on one list. It is empty without one."""
    facts = [(key, tag, s.problem) for key, i in items.items() for tag, s in i.suspects.items()]
    return key_of("".join(sorted(map(repr, facts)))) if facts else ""


def _rows(source: str) -> list[tuple[str, str, Suspect]]:
    """The id, the tag and what is said of it. Duplicates are about no document."""
    columns = ["problem", "tag", "evidence"]
    corpus = read_corpus(source, text_column=columns, id_column="id", strict=True)
    try:
        table = list(with_options(corpus, for_tagging=True))
    except ValueError as error:
        cause = str(error).partition("; name it with")[0]
        raise ValueError(f"{cause}; --audit takes the table that wsabie audit writes") from None
    rows = []
    for number, row in enumerate(table, 1):
        problem, _, rest = str(row.words).partition("\n")
        tag, _, evidence = rest.partition("\n")
        if problem not in _PROBLEMS or not tag:
            raise ValueError(
                f"{source_name(source)}, row {number}: expected a tag, and wrong, missing or "
                f"duplicate as its problem, not {problem!r:.60}"
            )
        if problem != "duplicate":
            rows.append((_unquoted(str(row.id)), _unquoted(tag), Suspect(problem, evidence)))
    return rows


def _unquoted(cell: str) -> str:
    """Without the quote that keeps a spreadsheet from computing it."""
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell[1:]) else cell

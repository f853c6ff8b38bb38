"""What one pass over a file has found, and how many bad rows are too many."""

import logging

from wsabie_text._runtime.spelling import spelt
from wsabie_text.formats.document import CorpusError, Format
from wsabie_text.formats.documents.parsers import OneDocument, Pages

logger = logging.getLogger(__name__)

_EXPLAINED = 10  # bad rows that get a warning each
_LISTED = 50  # bad rows whose places are given
_ENOUGH = 1000  # bad rows, after which a file that is mostly bad is not read to its end


class Report:
    """`good` is always the number of documents so far."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._bad = 0
        self._causes: list[tuple[str, str]] = []

    def warn(self, message: str) -> None:
        logger.warning("%s: %s", self.name, message)

    def skip(self, parser: Format, number: int, cause: str, good: int) -> None:
        self._bad += 1
        if len(self._causes) < _LISTED:
            self._causes.append((parser.place(number), cause))
        if isinstance(parser, OneDocument) and parser.options.strict:
            raise CorpusError(f"{self.name}: {cause}")
        if parser.options.strict or (self._bad >= _ENOUGH and self._is_too_bad(parser, good)):
            raise self._refusal(good)

    def _is_too_bad(self, parser: Format, good: int) -> bool:
        """Many bad rows mean that the others are misread too. Many scans mean no such thing."""
        return self._bad > good and not (good and isinstance(parser, Pages))

    def finish(self, parser: Format, good: int) -> None:
        if isinstance(parser, OneDocument):  # perhaps one of thousands, so it gets no summary
            self.warn_of_skipped(parser, good)
            return
        if self._is_too_bad(parser, good):
            raise self._refusal(good)
        facts = ", ".join([parser.title, *parser.understood()])
        counts = _counted(good, "document"), self._counted_bad(parser)
        logger.info("%s: %s; %s, %s skipped", self.name, facts, *counts)
        self.warn_of_skipped(parser, good)

    def warn_of_skipped(self, parser: Format, good: int) -> None:
        fate = "no tags for" if parser.options.for_tagging else "skipped"
        if isinstance(parser, OneDocument):
            for _, cause in self._causes:
                logger.warning("%s %s: %s", fate, self.name, cause)
            return
        for place, cause in self._causes[:_EXPLAINED]:
            logger.warning("%s, %s: %s", self.name, place, cause)
        if self._bad:
            places = [place for place, _ in self._causes] + ["and more"] * (self._bad > _LISTED)
            self.warn(
                f"{fate} {self._counted_bad(parser)} of {self._bad + good:,} "
                f"({', '.join(places)}); {spelt('strict', True)} stops at the first"
            )

    def _counted_bad(self, parser: Format) -> str:
        return _counted(self._bad, "bad document" if isinstance(parser, Pages) else "bad row")

    def _refusal(self, good: int) -> CorpusError:
        place, cause = self._causes[0]
        if self._bad > 1:
            cause += f" ({self._bad:,} of {self._bad + good:,} rows are bad, too many to skip)"
        return CorpusError(f"{self.name}, {place}: {cause}")


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"

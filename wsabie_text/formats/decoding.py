"""Bytes to text and lines. A line ends at LF or CRLF, or at CR in a file that uses nothing else."""

import codecs
import io
import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain

from wsabie_text.formats.document import LONGEST_ROW, SAMPLE_ROWS, FileError, RowError, Warn
from wsabie_text.spelling import spelt
from wsabie_text.streams import DamagedStreamError, Reader

_CHUNK = 1 << 16
_LOOK_AHEAD = 1 << 20  # characters, for a sample and in search of an LF
# UTF-32 comes first: its little-endian mark starts with UTF-16's.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}
_UNMARKED = {rb"([^\0]\0){4}": "utf-16-le", rb"(\0[^\0]){4}": "utf-16-be"}
_UNDECODED = re.compile("[\udc80-\udcff]")
# Not Western text: bytes that Windows-1252 lacks, words of nothing but accents, signs in a word.
_NOT_WESTERN = re.compile(
    rb"[\x81\x8d\x8f\x90\x9d]|[\xc0-\xff]{4}|[\xfe\xff]{2}|[a-z][\x87-\x8a\x8c\x8e\x9f]"
    rb"|[a-z][\xb3\xb9\xbf][a-z]|[\x87-\x89\x9f][a-z]"
)


def encoding_of(head: bytes) -> str | None:
    """The encoding that a file's first bytes prove, if any."""
    marked = (name for mark, name in _MARKS.items() if head.startswith(mark))
    unmarked = (name for start, name in _UNMARKED.items() if re.match(start, head))
    return next(chain(marked, unmarked), None)


class Text:
    """The text of a file: a sample of its start, and then all of it.

    Attributes
    ----------
    damaged : bool
        Whether some byte could not be decoded. It stays in the text, where `check` finds it.
    sampled : list of str
        The `sample`, if one has been taken.
    """

    def __init__(
        self,
        reader: Reader,
        warn: Warn,
        encoding: str | None = None,
        *,
        may_guess: bool = True,
        remedy: str | None = None,
    ) -> None:
        remedy = remedy or (
            f"name the encoding, as in {spelt('encoding', 'cp1250')} "
            "(or cp1251 for Cyrillic, or mac_roman)"
        )
        head = reader.peek(8)
        known = encoding_of(head) or encoding
        if known is None and b"\0" in head:
            raise FileError(f"the file is binary, or text in an unusual encoding; {remedy}")
        self.encoding, self.damaged = known or "utf-8", False
        self._may_guess, self._warn, self._remedy = may_guess and not known, warn, remedy
        self._surplus = 0  # of bytes that speak for UTF-8 over those that speak against it
        self._western = self._foreign = 0  # lines that are not UTF-8
        self._chunks = self._counted(_with_lf(self._decode(reader)))
        self._ahead: deque[str] = deque()
        self.sampled: list[str] = []

    def sample(self) -> list[str]:
        """The first lines, blank ones included. Only a very long first line is cut short."""
        if not self.sampled:
            lines = size = 0
            for text in self._chunks:
                self._ahead.append(text)
                size += len(text)
                lines += sum(map(bool, map(str.strip, text.split("\n")[:-1])))
                if lines >= SAMPLE_ROWS or size > _LOOK_AHEAD:
                    head = "".join(self._ahead)
                    head = head[: head.rfind("\n") + 1] if lines else head
                    break
            else:
                head = "".join(self._ahead)
            self.sampled = list(_lines([head]))
        return self.sampled

    def chunks(self) -> Iterator[str]:
        while self._ahead:
            yield self._ahead.popleft()
        yield from self._chunks

    def lines(self, *, any_end: bool = False) -> Iterator[str]:
        """Each line, without its end, as soon as it has arrived. With `any_end`, CR is one."""
        return _lines(_translated(self.chunks()) if any_end else self.chunks())

    def check(self, text: str) -> None:
        """Raise `RowError` if this part of the text holds a byte that could not be decoded."""
        if self.damaged and (found := _UNDECODED.search(text)):
            raise RowError(self._invalid(ord(found[0]) - 0xDC00))

    def _invalid(self, byte: int) -> str:
        name = "UTF-8 or Windows-1252" if self._western else self.encoding.upper()
        return f"byte 0x{byte:02x} is not valid {name}; {self._remedy}"

    def _counted(self, texts: Iterator[str]) -> Iterator[str]:
        line = 1
        try:
            for text in texts:
                line += text.count("\n")
                yield text
        except UnicodeDecodeError as error:
            raise FileError(self._invalid(error.object[error.start]), line) from None
        except DamagedStreamError as error:
            raise FileError(f"{error}; copy the file again", line) from error

    def _decode(self, reader: Reader) -> Iterator[str]:
        decoder, more = codecs.getincrementaldecoder(self.encoding)(), True
        while more:
            more = bool(data := reader.read(_CHUNK))
            try:
                text = decoder.decode(data, not more)
                self._surplus += len(data) - len(text)
            except UnicodeDecodeError as error:
                if self.encoding.startswith(("utf-16", "utf-32")):  # all that follows is shifted
                    yield error.object[: error.start].decode(self.encoding, "replace")
                    raise
                decoder.errors = "surrogateescape"
                text = decoder.decode(data, not more)
                decoder.errors = "strict"
                self._surplus += len(data) - len(text) - len(_UNDECODED.findall(text))
                if self._may_guess and self._surplus < 0:
                    text = self._as_western(text)
                self.damaged |= bool(_UNDECODED.search(text))
            yield text

    def _as_western(self, text: str) -> str:
        """Read as Windows-1252, which Excel writes, the lines that are not UTF-8."""
        lines, example = re.split("([\r\n])", text), None
        for place, line in enumerate(lines):
            if not (found := _UNDECODED.search(line)):
                continue
            if _NOT_WESTERN.search(data := line.encode(errors="surrogateescape")):
                self._foreign += 1
                continue
            lines[place] = data.decode("cp1252")
            self._western += 1
            if self._western == 1:
                example = lines[place][max(found.start() - 15, 0) : found.start() + 15]
        if self._foreign > max(2, self._western // 20):
            raise FileError(f"the text is neither UTF-8 nor Windows-1252; {self._remedy}")
        if example is not None:
            self.encoding = "Windows-1252"
            self._warn(
                f"the text is not UTF-8, so it is read as Windows-1252; if {example!r} is wrong, "
                + self._remedy
            )
        return "".join(lines)


def _lines(texts: Iterable[str]) -> Iterator[str]:
    count = size = 0
    unfinished: list[str] = []
    for text in texts:
        end = text.find("\n")
        if (size := size + (len(text) if end < 0 else end)) > LONGEST_ROW:
            raise FileError(
                f"the line is longer than the limit of {LONGEST_ROW:,} characters; "
                "put one document on each line",
                count + 1,
            )
        if end < 0:
            unfinished.append(text)
            continue
        text = "".join(unfinished) + text
        lines = text.split("\n")
        unfinished = [lines.pop()]
        size = len(unfinished[0])
        # Files joined with cat have a byte-order mark wherever one of them starts.
        if "\r" in text or "\ufeff" in text:
            lines = [line.rstrip("\r").lstrip("\ufeff") for line in lines]
        yield from lines
        count += len(lines)
    # Ctrl-Z is the end-of-file mark that Windows' copy command appends.
    if last := "".join(unfinished).lstrip("\ufeff").rstrip("\r\x1a"):
        yield last


def _translated(texts: Iterable[str]) -> Iterator[str]:
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    yield from map(newlines.decode, texts)
    yield newlines.decode("", final=True)


def _with_lf(texts: Iterator[str]) -> Iterator[str]:
    """Turn CR into LF if it is what ends this file's lines; elsewhere a lone CR is text."""
    head, failure = "", None
    try:
        for text in texts:
            head += text
            first, end, rest = head.partition("\n")
            # One LF at the very end proves nothing: editors add it to any file.
            if rest or (end and "\r" not in first.rstrip("\r")) or len(head) > _LOOK_AHEAD:
                break
    except (UnicodeDecodeError, DamagedStreamError) as error:
        failure = error
    first, _, rest = head.partition("\n")
    if rest or "\r" not in first.rstrip("\r"):
        yield from chain([head], texts)
    else:
        yield from _translated(chain([head], texts))
    if failure:
        raise failure

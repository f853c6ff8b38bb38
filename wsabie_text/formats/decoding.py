"""Bytes to lines. A line ends at LF or CRLF, or at CR in a file that uses nothing else."""

import codecs
import io
from collections.abc import Iterator
from itertools import chain

from wsabie_text.formats.document import FileError
from wsabie_text.streams import DamagedStreamError, Reader

_CHUNK = 1 << 16
# Characters to search for an LF before deciding that lone CRs end the lines.
_LOOK_AHEAD = 1 << 20
# UTF-32 comes first: its little-endian mark starts with UTF-16's.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}


def encoding_of(head: bytes) -> str:
    """Name the encoding of a file that starts with `head`."""
    return next((name for mark, name in _MARKS.items() if head.startswith(mark)), "utf-8")


def read_lines(reader: Reader) -> Iterator[str]:
    """Yield each line, without its end, as soon as it has arrived."""
    count = 0
    unfinished: list[str] = []
    try:
        for text in _with_lf(_decode(reader)):
            if "\n" not in text:
                unfinished.append(text)
                continue
            text = "".join(unfinished) + text
            lines = text.split("\n")
            unfinished = [lines.pop()]
            # Files joined with cat have a byte-order mark wherever one of them starts.
            if "\r" in text or "\ufeff" in text:
                lines = [line.rstrip("\r").lstrip("\ufeff") for line in lines]
            yield from lines
            count += len(lines)
    except UnicodeDecodeError as error:
        raise FileError(
            f"byte 0x{error.object[error.start]:02x} is not valid {error.encoding.upper()}; "
            "save the file as UTF-8",
            count + 1,
        ) from None
    except DamagedStreamError as error:
        raise FileError(f"{error}; copy the file again", count + 1) from error
    # Ctrl-Z is the end-of-file mark that Windows' copy command appends.
    if last := "".join(unfinished).lstrip("\ufeff").rstrip("\r\x1a"):
        yield last


def _decode(reader: Reader) -> Iterator[str]:
    head = reader.peek(8)
    encoding = encoding_of(head)
    if encoding == "utf-8" and b"\0" in head:
        raise FileError(
            "the file is binary, or UTF-16 without a byte-order mark; save it as UTF-8 text"
        )
    decoder = codecs.getincrementaldecoder(encoding)()
    try:
        while data := reader.read(_CHUNK):
            yield decoder.decode(data)
        yield decoder.decode(b"", final=True)
    except UnicodeDecodeError as error:
        yield error.object[: error.start].decode(encoding)  # so that the right line is blamed
        raise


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
        newlines = io.IncrementalNewlineDecoder(None, translate=True)
        yield from map(newlines.decode, chain([head], texts))
        yield newlines.decode("", final=True)
    if failure:
        raise failure

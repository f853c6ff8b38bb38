"""Corpus files: `corpus` drives, `decoding` makes lines, and one module a format parses them.

A format is a `document.Format` subclass listed in `detection.FORMAT_CLASSES`. Nothing here
imports NumPy, because the command line needs `FORMATS` to print its help.
"""

from wsabie_text.formats.corpus import Corpus, read_corpus
from wsabie_text.formats.detection import FORMATS
from wsabie_text.formats.document import CorpusError, Document

__all__ = ["FORMATS", "Corpus", "CorpusError", "Document", "read_corpus"]

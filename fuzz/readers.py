"""Fuzz the readers: any file gives sound documents or a `CorpusError`, and soon.

python fuzz/readers.py -max_total_time=300
"""

import io
import json
import logging
import sys
import tempfile
import zipfile
from contextlib import suppress
from pathlib import Path

import atheris
from openpyxl import Workbook

with atheris.instrument_imports(include=["wsabie_text"]):
    from wsabie_text.formats import FORMATS, CorpusError, read_corpus
    from wsabie_text.formats.corpus import with_options
    from wsabie_text.formats.vocabulary import read_vocabulary

SAMPLES = Path(__file__).parent.parent / "corpora"
RECORD = {"id": 1, "text": "a b", "tags": "x;y"}
SEEDS = [
    json.dumps([RECORD, RECORD], indent=1),
    json.dumps({"data": [RECORD], "columns": ["text"]}),
    json.dumps({"text": {"0": "a"}, "subjects": {"0": [{"uri": "<u>"}]}}),
    "Title\n\nText;Tag 1;Tag 2\n\"a\nb\";['x' 'y'];{a,b}\n",
    "a b\t<http://x/1> <http://x/2>\n",
    "uri,label_en\n<u>,bread\n",
]
OPTIONS = [
    *({"format": name} for name in FORMATS),
    *({} for _ in FORMATS),
    {"text_column": "2", "tags_column": "1"},
    {"tag_separator": [" ", "]"], "id_column": "id"},
    {"encoding": "shift_jis", "label_prefix": "#"},
    {"strict": True},
]
SHEET = "xl/worksheets/sheet1.xml"


def workbook_parts() -> dict[str, bytes]:
    book = Workbook()
    for row in (["id", "text", "tags"], [1, "a", "x, y"], [2.5, True, 3]):
        book.worksheets[0].append(row)
    book.save(file := io.BytesIO())
    with zipfile.ZipFile(file) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def packed(parts: dict[str, bytes]) -> bytes:
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return file.getvalue()


def main(folder: Path) -> None:
    parts, path = workbook_parts(), folder / "input"

    def one_input(data: bytes) -> None:
        """The first byte chooses the options. A sheet is put in a workbook with good checksums."""
        choice, content = data[0] if data else 0, data[1:]
        is_sheet = content.startswith(b"<worksheet")
        path.write_bytes(packed(parts | {SHEET: content}) if is_sheet else content)
        corpus = read_corpus(path, **OPTIONS[choice % len(OPTIONS)])
        with suppress(CorpusError):
            if choice >= 240:
                read_vocabulary(path)
            for words, tags in with_options(corpus, for_tagging=choice >= 200):
                assert isinstance(words, str | list)
                assert len(set(tags)) == len(tags)
                assert all(type(tag) is int or tag == tag.strip() != "" for tag in tags)

    (seeds := folder / "seeds").mkdir()
    samples = [file.read_bytes()[:400] for file in SAMPLES.glob("*.*") if file.suffix != ".py"]
    samples += [*map(str.encode, SEEDS), parts[SHEET], packed({"a.csv": b"text,tags\na,b\n"})]
    for number, sample in enumerate(samples):
        (seeds / str(number)).write_bytes(bytes([len(FORMATS)]) + sample)
    logging.disable()
    files = [] if any(Path(word).is_file() for word in sys.argv[1:]) else [str(seeds)]
    atheris.Setup([sys.argv[0], "-timeout=5", *sys.argv[1:], *files], one_input)
    atheris.Fuzz()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))

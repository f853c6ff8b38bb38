"""Download public benchmark sets and convert them to files that wsabie reads.

Each set goes into a folder of its own name. README.md, beside this script, gives their credits
and licences. Only the standard library is needed.
"""

import argparse
import gzip
import io
import json
import os
import re
import sys
import tarfile
import tempfile
import urllib.request
import zlib
from collections.abc import Callable
from functools import partial
from http.client import HTTPException
from pathlib import Path
from typing import NamedTuple

COOKING = "https://dl.fbaipublicfiles.com/fasttext/data/cooking.stackexchange.tar.gz"
MULAN = (
    "https://raw.githubusercontent.com/tsoumakas/mulan/"
    "43f6389095ad71984264db4387a8074b22bc7d4a/data/multi-label"
)
ATTRIBUTE = re.compile(r"""@attribute\s+(?:'((?:\\.|[^'\\])*)'|"([^"]*)"|(\S+))\s""", re.I)

Files = dict[str, list[str]]  # the lines of each file to write


class DataSet(NamedTuple):
    urls: list[str]
    convert: Callable[..., Files]  # takes the content of each URL
    sizes: tuple[int, int]  # training and test documents
    credit: str


def split_lines(content: bytes) -> list[str]:
    # Not str.splitlines, which also splits at U+2028 and its like.
    return content.decode("utf-8").removesuffix("\n").split("\n")


def convert_cooking(archive: bytes, *, sizes: tuple[int, int]) -> Files:
    """Split as the fastText tutorial does: the first lines train, the last ones test."""
    # Decompressing apart from tarfile checks the CRC, which tarfile stops short of.
    with tarfile.open(fileobj=io.BytesIO(gzip.decompress(archive))) as tar:
        members = {Path(member.name).name: tar.extractfile(member) for member in tar}
        contents = {name: split_lines(file.read()) for name, file in members.items() if file}
    try:
        lines, ids = contents["cooking.stackexchange.txt"], contents["cooking.stackexchange.id"]
    except KeyError as error:
        raise ValueError(f"the archive has no {error}") from None
    check_count("the archive", len(lines), sum(sizes))
    check_count("the list of ids", len(ids), sum(sizes))
    records = []
    for id, line in zip(ids, lines, strict=True):
        tags = []
        while line.startswith("__label__"):
            label, _, line = line.partition(" ")
            tags.append(label.removeprefix("__label__"))
        record = {"id": id.strip(), "text": " ".join(line.split()), "tags": tags}
        records.append(json.dumps(record, ensure_ascii=False))
    cut = sizes[0]
    return {
        "cooking.train.txt.gz": lines[:cut],
        "cooking.test.txt.gz": lines[cut:],
        "train.jsonl.gz": records[:cut],
        "test.jsonl.gz": records[cut:],
    }


def convert_mulan(train: bytes, test: bytes, *, sizes: tuple[int, int], labels: int) -> Files:
    """Turn ARFF files whose last attributes are the labels into Extreme Classification files."""
    files = {}
    parts = {"train": read_arff(train), "test": read_arff(test)}
    names = parts["train"][0]
    if parts["test"][0] != names or (features := len(names) - labels) < 1:
        raise ValueError("the ARFF files do not declare the expected attributes")
    for (part, (_, rows)), size in zip(parts.items(), sizes, strict=True):
        check_count(f"the {part} file", len(rows), size)
        lines = [f"{len(rows)} {features} {labels}"]
        for row in rows:
            tags = ",".join(str(index - features) for index, _ in row if index >= features)
            pairs = " ".join(f"{index}:{value:g}" for index, value in row if index < features)
            lines.append(f"{tags} {pairs}")
        files[f"{part}.txt.gz"] = lines
    files["features.tsv"] = [f"{id}\t{name}" for id, name in enumerate(names[:features])]
    files["labels.tsv"] = [f"{id}\t{name}" for id, name in enumerate(names[features:])]
    return files


def read_arff(content: bytes) -> tuple[list[str], list[list[tuple[int, float]]]]:
    """Return the attributes' names and each row's non-zero values. SciPy reads no sparse ARFF."""
    names: list[str] = []
    rows: list[list[tuple[int, float]]] = []
    lines = (line for line in map(str.strip, split_lines(content)) if line and line[0] != "%")
    for line in lines:
        if line.lower() == "@data":
            break
        if attribute := ATTRIBUTE.match(line):
            names.append("".join(attribute.groups("")))
    for line in lines:
        if line.startswith("{") and line.endswith("}"):
            cells = (cell.split() for cell in line[1:-1].split(",") if cell.strip())
            row = [(int(index), float(value)) for index, value in cells]
        elif line.count(",") + 1 == len(names) and not line.startswith("{"):
            row = list(enumerate(map(float, line.split(","))))
        else:
            raise ValueError(f"ARFF row {len(rows) + 1} is incomplete")
        rows.append(sorted(pair for pair in row if pair[1]))
    return names, rows


def check_count(what: str, found: int, expected: int) -> None:
    if found != expected:
        raise ValueError(f"{what} has {found:,} documents where {expected:,} are expected")


def mulan(pattern: str, labels: int, sizes: tuple[int, int], paper: str) -> DataSet:
    return DataSet(
        [f"{MULAN}/{pattern.format(part)}" for part in ("train", "test")],
        partial(convert_mulan, labels=labels),
        sizes,
        f"From the Mulan collection. No licence is stated for the data; cite {paper}.",
    )


DATA_SETS = {
    "cooking": DataSet(
        [COOKING],
        convert_cooking,
        (12404, 3000),
        "Written and tagged by the users of Cooking Stack Exchange, and packaged by the authors "
        "of fastText. Licence: CC BY-SA 3.0.",
    ),
    "bibtex": mulan(
        "bibtex/bibtex-{}.arff", 159, (4880, 2515), "Katakis, Tsoumakas and Vlahavas (2008)"
    ),
    "delicious": mulan(
        "delicious/delicious-{}.arff", 983, (12920, 3185), "Tsoumakas, Katakis and Vlahavas (2008)"
    ),
    "corel5k": mulan(
        "corel5k/Corel5k-{}-sparse.arff",
        374,
        (4500, 500),
        "Duygulu, Barnard, de Freitas and Forsyth (2002)",
    ),
}


def fetch(url: str) -> bytes:
    print(f"downloading {url}", file=sys.stderr)
    with urllib.request.urlopen(url, timeout=60) as response:
        return response.read()


def download(name: str, folder: Path, mirror: str | None) -> None:
    """Write nothing into `folder` until the whole set has arrived and been converted."""
    data_set = DATA_SETS[name]
    urls = data_set.urls
    if mirror:
        urls = [f"{mirror.rstrip('/')}/{url.rpartition('/')[2]}" for url in urls]
    files = data_set.convert(*map(fetch, urls), sizes=data_set.sizes)
    files["SOURCE.md"] = [f"# {name}", "", data_set.credit, "", *(f"- {u}" for u in data_set.urls)]
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".") as staging:
        for file, lines in files.items():
            content = "".join(f"{line}\n" for line in lines).encode("utf-8")
            if file.endswith(".gz"):
                content = gzip.compress(content, mtime=0)
            Path(staging, file).write_bytes(content)
        folder.mkdir(exist_ok=True)
        for file in files:
            os.replace(Path(staging, file), folder / file)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", choices=DATA_SETS, metavar="NAME", help="%(choices)s")
    parser.add_argument(
        "--into",
        type=Path,
        default=Path(__file__).parent / "data",
        metavar="DIR",
        help="where the folders go (default: %(default)s)",
    )
    parser.add_argument(
        "--mirror", metavar="BASE_URL", help="fetch each original file as BASE_URL/its-name"
    )
    options = parser.parse_args(arguments)
    for name in options.names:
        folder = options.into.expanduser() / name
        try:
            download(name, folder, options.mirror)
        except (
            OSError,
            ValueError,
            EOFError,
            HTTPException,
            tarfile.TarError,
            zlib.error,
        ) as error:
            sys.exit(f"cannot get {name}: {error}. Try again, or name another source with --mirror")
        print(folder)


if __name__ == "__main__":
    main()

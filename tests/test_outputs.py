"""What `wsabie tag` writes, and what the commands say about the files that they read."""

import csv
import io
import json
from urllib.parse import unquote

import pytest

LABELS = ["new york", 'a "b", c', "tab\tand\nline", "100% rye", "豆腐", "خبز", "=1+1", "-x", -1]
IDS = ["q 1", 'say "hi", you', "=HYPERLINK(1)", "@x", "007", 12, "é", "+1", "-3"]


@pytest.fixture(scope="module")
def corpus(tmp_path_factory, write_jsonl):
    rows = [
        {"id": name, "text": f"{word} {word}s", "tags": [label]}
        for name, word, label in zip(IDS, "abcdefghi", LABELS, strict=True)
    ]
    return write_jsonl(tmp_path_factory.mktemp("outputs") / "odd.jsonl", rows)


@pytest.fixture(scope="module")
def model(corpus, succeed):
    succeed("train", *[corpus] * 10, "-o", path := corpus.with_name("model"), "--workers", 1)
    return path


@pytest.fixture(scope="module")
def table(succeed):
    def table(name, *arguments, stdin=None):
        text = succeed("tag", *arguments, "--output-format", name, stdin=stdin)
        return list(csv.reader(io.StringIO(text), delimiter="," if name == "csv" else "\t"))

    return table


def test_json_keeps_every_label_and_id(model, corpus, tagged):
    rows = tagged(model, corpus)

    assert [(row["id"], row["tags"][0]["label"]) for row in rows] == [
        *zip(IDS, LABELS, strict=True)
    ]


@pytest.mark.parametrize("name", ["csv", "tsv"])
def test_tables_keep_them_too_and_hold_no_formula(model, corpus, name, table, tagged):
    header, *rows = table(name, model, corpus, "--topn", 2)

    assert header == ["id", "tag_1", "score_1", "tag_2", "score_2"]
    assert [row[0] for row in rows] == [
        *IDS[:2],
        "'=HYPERLINK(1)",
        "'@x",
        "007",
        "12",
        "é",
        "'+1",
        "-3",
    ]
    assert [row[1] for row in rows] == [*LABELS[:6], "'=1+1", "'-x", "-1"]
    best = [row["tags"][0]["score"] for row in tagged(model, corpus)]
    assert [float(row[2]) for row in rows] == pytest.approx(best, rel=1e-5)


def test_with_a_threshold_the_table_is_as_wide_as_its_longest_row(model, table):
    header, *rows = table("csv", model, "--threshold", 0, stdin="zzzz\na\n")

    assert len(header) == len(rows[1]) == 1 + 2 * len(LABELS)
    assert rows[0] == ["1", *[""] * 2 * len(LABELS)]


def test_fasttext_output(model, corpus, succeed):
    flags = ["--output-format", "fasttext", "--topn", 1]
    lines = succeed("tag", model, corpus, *flags).splitlines()

    assert [line.split("\t")[1] for line in lines] == list(map(str, IDS))
    assert [unquote(line.split()[0]) for line in lines] == [f"__label__{x}" for x in LABELS]
    first, second = succeed("tag", model, *flags, "--label-prefix", "#", stdin="e\n\n").splitlines()
    assert (first.split()[0], len(first.split()), second) == ("#豆腐", 2, "")


def test_a_bad_row_keeps_its_place_in_the_output(model, fail, wsabie):
    rows = ['{"id": "a", "text": "a"}', '{"id": "b", "text": {}}', "{", *['{"text": "e"}'] * 2]

    result = wsabie("tag", model, stdin="\n".join(rows))

    found = [json.loads(line) for line in result.stdout.splitlines()]
    assert [row["id"] for row in found] == ["a", "b", 3, 4, 5]
    assert [bool(row["tags"]) for row in found] == [True, False, False, True, True]
    assert "no tags for 2 bad rows of 5 (line 2, line 3); --strict stops" in result.stderr
    assert "line 2" in fail("tag", model, "--strict", stdin="\n".join(rows))


def test_tagging_does_not_mind_doubtful_tags(model, tmp_path, fail, tagged):
    content = 'text,category\na,"Food, Drink"\nb,Toys\n'

    assert len(tagged(model, stdin=content)) == 2
    assert '--tag-separator=","' in fail("train", "-", "-o", tmp_path / "model", stdin=content)


def test_train_says_what_it_understood(root, tmp_path, wsabie):
    content = (root / "corpora" / "recipes.csv").read_bytes() + b"q31,yes, sir,coffee\n"

    told = wsabie("train", "-", "-o", tmp_path / "model", stdin=content).stderr

    assert "CSV, ids in 'ID', text in 'Question', tags in 'Tags', split at ';'" in told
    assert "30 documents, 1 bad row skipped" in told
    assert "standard input, line 32: the row has 4 cells" in told
    assert "30 documents, 11 labels" in told


def test_every_reading_option_reaches_the_reader(tmp_path, fail, succeed, tagged):
    content = "Н;А;Б;Т\n" + "7;хлеб;соль;еда/стол\n8;чай;вода;питьё\n" * 5
    (path := tmp_path / "a").write_bytes(content.encode("cp1251"))
    flags = "--encoding cp1251 --id-column Н --text-column А --text-column Б --tags-column Т"
    succeed("train", path, "-o", tmp_path / "model", *flags.split(), "--tag-separator", "/")

    first = tagged(tmp_path / "model", path, *flags.split(), "--topn", 2)[0]

    assert (first["id"], {tag["label"] for tag in first["tags"]}) == ("7", {"еда", "стол"})
    assert '--encoding="cp1250"' in fail("tag", tmp_path / "model", path)

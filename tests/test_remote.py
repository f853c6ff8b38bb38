"""Corpora and models behind HTTP and S3, on servers that the tests start on loopback."""

import gzip
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from test_cli import fail, succeed, tagged
from test_tables import HEADER, ROWS, workbook

from wsabie_text import Wsabie, read_corpus


@pytest.fixture(scope="module")
def files(root):
    table = (root / "corpora" / "recipes.csv").read_bytes()
    return {"a.csv": table, "a.csv.gz": gzip.compress(table), "a.xlsx": workbook(A=[HEADER, *ROWS])}


@pytest.fixture(scope="module")
def http(files):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            name, _, query = self.path[1:].partition("?")
            if name not in files:
                return self.send_error(404)
            self.send_response(200)
            self.send_header("Content-Length", str(len(files[name])))
            self.end_headers()
            self.wfile.write(files[name][: -200 if query == "cut" else None])

        def log_message(self, *_):
            pass

    with (
        ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server,
        pytest.MonkeyPatch.context() as m,
    ):
        m.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture(scope="module")
def s3(files):
    boto3 = pytest.importorskip("boto3")
    server = pytest.importorskip("moto.server").ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    with pytest.MonkeyPatch.context() as patch:
        for name, value in {
            "AWS_ENDPOINT_URL": "http://{}:{}".format(*server.get_host_and_port()),
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "test",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "no_proxy": "127.0.0.1",
        }.items():
            patch.setenv(name, value)
        for name in ("AWS_PROFILE", "AWS_ENDPOINT_URL_S3"):
            patch.delenv(name, raising=False)
        client = boto3.client("s3")
        client.create_bucket(Bucket="corpora")
        for name, content in files.items():
            client.put_object(Bucket="corpora", Key=name, Body=content)
        yield "s3://corpora"
    server.stop()


@pytest.fixture(params=["http", "s3"])
def base(request):
    return request.getfixturevalue(request.param)


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz", "a.xlsx"])
def test_a_url_reads_as_the_file_does(base, files, read, name):
    corpus = read_corpus(f"{base}/{name}")

    assert list(corpus) == list(corpus) == read(files[name]) != []


def test_a_missing_object_is_one_message_that_names_it(base, tmp_path):
    message = fail("train", f"{base}/absent.csv", "-o", tmp_path / "model")

    assert message.startswith(f"{base}/absent.csv: ")


def test_a_broken_transfer_is_an_error(http):
    with pytest.raises(ValueError, match=r"a\.csv.*broke off"):
        list(read_corpus(f"{http}/a.csv?cut"))


def test_a_secret_in_a_url_is_not_shown(http, tmp_path):
    assert "secret" not in fail("train", f"{http}/absent?token=secret", "-o", tmp_path / "model")


def test_the_commands_work_from_and_to_s3(s3):
    succeed("train", f"{s3}/a.csv.gz", "-o", f"{s3}/model")

    assert Wsabie.load(f"{s3}/model").corpus_count == 30
    assert [row["id"] for row in tagged(f"{s3}/model", f"{s3}/a.xlsx")] == ["q1", "q2", "q3"]


def test_a_missing_bucket_is_reported_before_reading(s3):
    assert fail("train", "absent.csv", "-o", "s3://nowhere/model").startswith("s3://nowhere/model")

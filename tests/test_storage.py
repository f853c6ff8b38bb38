import errno
import gzip
import io
import json
import os
import pickle
import stat
import struct
import tracemalloc
import zlib

import numpy as np
import pytest
import smart_open

from wsabie_text import read_corpus
from wsabie_text._runtime.streams import check_writable, open_target
from wsabie_text.persistence import container
from wsabie_text.persistence.container import ModelFileError, read_model, source_name, write_model

META = {"labels": ["crème", 7, "\ud83d"], "rate": 0.1, "nothing": None}
ARRAYS = {
    "bytes": np.arange(61, dtype=np.uint8),
    "empty": np.zeros((0, 3), np.int32),
    "ids": np.arange(5, dtype=">i8"),
    "scalar": np.array(2.5),
    "weights": np.arange(24, dtype=np.float32).reshape(4, 6).T[::2],
}
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions and links")


class Trickle:
    """A handle that cannot seek and moves a few bytes at a time."""

    def __init__(self, content=b""):
        self.buffer = io.BytesIO(content)

    def read(self, size):
        return self.buffer.read(min(size, 3))

    def write(self, data):
        return self.buffer.write(data[:3])


@pytest.fixture
def path(tmp_path):
    write_model(tmp_path / "m.wsabie", META, ARRAYS)
    return tmp_path / "m.wsabie"


def assert_whole(loaded):
    meta, arrays = loaded
    assert meta == META
    assert arrays.keys() == ARRAYS.keys()
    for name, array in arrays.items():
        assert type(array) is np.ndarray
        assert (array.dtype, array.shape) == (ARRAYS[name].dtype.name, ARRAYS[name].shape)
        assert array.ctypes.data % 64 == 0
        np.testing.assert_array_equal(array, ARRAYS[name])


def forged(arrays, version=1, length=None):
    """A header with valid checksums, built from the documented layout."""
    header = json.dumps({"meta": {}, "arrays": arrays}).encode()
    preamble = b"\x89WSABIE\n" + struct.pack("<IQ", version, length or len(header))
    header += bytes(-(24 + len(header) + 4) % 64)
    return b"".join(part + struct.pack("<I", zlib.crc32(part)) for part in (preamble, header))


@pytest.mark.parametrize("mmap", [False, True])
def test_round_trip(path, mmap):
    with open(path, "rb") as handle:
        for source in (path, str(path), f"file://{path}", handle):
            loaded = read_model(source, mmap=mmap)
            assert_whole(loaded)
            assert {array.flags.writeable for array in loaded[1].values()} == {not mmap}


@pytest.mark.parametrize("suffix", [".gz", ".BZ2", ".xz", ".zst", ".lz4"])
def test_compression_is_written_by_extension_and_read_by_content(tmp_path, suffix):
    first, second = tmp_path / f"a{suffix}", tmp_path / f"b{suffix}"
    write_model(first, META, ARRAYS)
    write_model(second, META, dict(reversed(ARRAYS.items())))

    assert first.read_bytes() == second.read_bytes()
    assert_whole(read_model(Trickle(first.read_bytes())))
    assert_whole(read_model(second.rename(tmp_path / "bare")))
    with pytest.raises(ModelFileError, match="mmap because it is compressed"):
        read_model(first, mmap=True)
    first.write_bytes(first.read_bytes()[:-3])
    with pytest.raises(ModelFileError, match="truncated"):
        read_model(first)


@pytest.mark.parametrize("suffix", [".gz", ".bz2", ".xz", ".zst", ".lz4"])
@pytest.mark.parametrize("end", [12, 2000, -1])
def test_a_truncated_compressed_corpus_is_refused(tmp_path, suffix, end):
    with smart_open.open(path := tmp_path / f"corpus.txt{suffix}", "w") as file:
        file.writelines(f"__label__{i % 3} word {i**3}\n" for i in range(3000))
    assert len(list(read_corpus(path))) == 3000
    path.write_bytes(path.read_bytes()[:end])

    with pytest.raises(ValueError, match=rf"corpus\.txt\{suffix}.*truncated"):
        list(read_corpus(path))


def test_a_handle_need_not_seek_and_is_left_after_the_model(path):
    target = Trickle()
    write_model(target, META, ARRAYS)
    source = Trickle(target.buffer.getvalue() + b"end")

    assert target.buffer.getvalue() == path.read_bytes()
    assert_whole(read_model(source))
    assert source.read(3) == b"end"


def test_handles_that_cannot_be_mapped_are_refused(path, tmp_path):
    write_model(tmp_path / "m.gz", META, ARRAYS)

    with pytest.raises(ModelFileError, match="not a file on a disk"):
        read_model(io.BytesIO(path.read_bytes()), mmap=True)
    with gzip.open(tmp_path / "m.gz") as handle, pytest.raises(ModelFileError, match="decompress"):
        read_model(handle, mmap=True)
    with open(path) as handle, pytest.raises(TypeError, match="'rb'"):
        read_model(handle)


def test_every_changed_byte_and_every_cut_is_refused(path):
    content = path.read_bytes()
    for place in range(len(content)):
        changed = bytearray(content)
        changed[place] ^= 1
        with pytest.raises(ModelFileError, match="damaged" if place >= 8 else "not a WSABIE"):
            read_model(io.BytesIO(changed))
        with pytest.raises(ModelFileError, match="truncated" if place else "empty"):
            read_model(io.BytesIO(content[:place]))


def test_mmap_verifies_integers_but_not_floats(path, tmp_path):
    content = path.read_bytes()
    ids = ARRAYS["ids"].astype("<i8").tobytes()
    (tmp_path / "ids").write_bytes(content.replace(ids, ids[::-1]))
    (tmp_path / "floats").write_bytes(content.replace(*(struct.pack("<d", x) for x in (2.5, 3))))

    assert read_model(tmp_path / "floats", mmap=True)[1]["scalar"] == 3
    with pytest.raises(ModelFileError, match="'ids' fails the checksum"):
        read_model(tmp_path / "ids", mmap=True)


@pytest.mark.parametrize("mmap", [False, True])
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda content: b"", "empty"),
        (lambda content: content[:-1], "truncated"),
        (lambda content: content + b"\n", "extra bytes"),
        (lambda content: b"__label__a text\n", "not a WSABIE model"),
        (lambda content: pickle.dumps({}), "pickle"),
        (lambda content: forged([], version=container.FORMAT_VERSION + 1), "newer.*upgrade"),
        (lambda content: forged([], length=1 << 60), "truncated"),
        (lambda content: forged([{"name": "a", "dtype": "object", "shape": [1]}]), "invalid"),
        (lambda content: forged([{"name": "a", "dtype": "int32", "shape": [-1]}]), "invalid"),
        (lambda content: forged([{"name": "a", "dtype": "int32", "shape": [0, 2**70]}]), "invalid"),
    ],
)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(path, change, cause, mmap):
    path.write_bytes(change(path.read_bytes()))

    with pytest.raises(ModelFileError, match=rf"m\.wsabie: .*{cause}"):
        read_model(path, mmap=mmap)


@pytest.fixture
def peak():
    tracemalloc.start()
    yield lambda: tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()


def test_a_lying_header_allocates_little(peak):
    huge = [{"name": "a", "dtype": "float32", "shape": [1 << 30]}]

    for content in (forged(huge), forged([], length=1 << 32)):
        with pytest.raises(ModelFileError, match="truncated"):
            read_model(io.BytesIO(content))

    assert peak() < 4 << 20


def test_large_arrays_are_not_copied(tmp_path, peak):
    # Newer versions count a block that realloc grows as two for a moment, though none is copied.
    np.empty(1 << 20, np.uint8).resize((1 << 20) + 1, refcheck=False)
    resizing_counts_twice = peak() > 2 << 20
    large = np.arange(1 << 23, dtype=np.int32).reshape(1024, -1).T
    write_model(tmp_path / "m", {}, {"large": large})
    assert peak() < 1.2 * large.nbytes

    with open(tmp_path / "m", "rb") as handle:
        loaded = read_model(handle)[1]["large"]

    assert peak() < (2.2 + resizing_counts_twice) * large.nbytes
    assert loaded.ctypes.data % 64 == 0
    assert np.array_equal(loaded, large)


def test_other_dtypes_are_refused():
    with pytest.raises(TypeError, match="'a' holds bool"):
        write_model(io.BytesIO(), {}, {"a": np.ones(2, bool)})


def test_a_failed_save_keeps_the_old_file(path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(KeyboardInterrupt), open_target(path) as stream:
        stream.write(b"half")
        raise KeyboardInterrupt
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space.*m\.wsabie"):
        write_model(path, {}, {})

    assert_whole(read_model(path))
    assert list(path.parent.iterdir()) == [path]


@posix
def test_saving_keeps_links_permissions_and_mappings(path, tmp_path):
    (tmp_path / "plain").touch()
    assert path.stat().st_mode == (tmp_path / "plain").stat().st_mode
    path.chmod(0o640)
    (link := tmp_path / "link").symlink_to(path)
    mapped = read_model(path, mmap=True)

    write_model(link, {"new": 1}, {})

    assert link.is_symlink()
    assert read_model(path) == ({"new": 1}, {})
    assert stat.S_IMODE(path.stat().st_mode) == 0o640
    assert_whole(mapped)


@posix
def test_a_pipe_is_written_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as end:
        write_model(pipe, META, ARRAYS)
        assert_whole(read_model(end))
    assert pipe.is_fifo()


@posix
@pytest.mark.parametrize("name", ["a:b.wsabie", "a#b?c%20.gz", "~/m", "n" * 250])
def test_odd_local_names_work(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))

    write_model(name, META, ARRAYS)

    assert_whole(read_model(name))
    assert os.listdir() == [name.removeprefix("~/")]


def test_check_writable_raises_early_and_leaves_nothing(tmp_path):
    check_writable(tmp_path / "m.gz")

    assert list(tmp_path.iterdir()) == []
    with pytest.raises(FileNotFoundError, match=r"missing.m'"):
        check_writable(tmp_path / "missing" / "m")
    with pytest.raises(IsADirectoryError):
        check_writable(tmp_path)
    with pytest.raises(ValueError, match="standard input"):
        check_writable("-")
    with pytest.raises(ValueError, match="kind of URL"):
        check_writable("nonesuch://bucket/m")


def test_names_hide_passwords():
    assert source_name("s3://key:secret@bucket/m") == "s3://bucket/m"
    assert source_name(io.BytesIO()) == "the open file"

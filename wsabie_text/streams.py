"""Bytes in and out: paths, URLs, standard input and open handles, compressed or not."""

import errno
import io
import os
import re
import stat
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from typing import IO, Any

Location = str | os.PathLike[str]

_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")
_SECRETS = re.compile(r"(?<=://)[^/\s]*@|(?<=\S)\?\S*")
_SIGNATURES = {
    ".gz": re.compile(rb"\x1f\x8b"),
    ".bz2": re.compile(rb"BZh[1-9](1AY&SY|\x17rE8P\x90)"),
    ".xz": re.compile(rb"\xfd7zXZ\x00"),
    ".zst": re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18"),
    ".lz4": re.compile(rb"\x04\x22\x4d\x18"),
}
_SIGNATURE_BYTES = 10
_MODULES = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}
COMPRESSED_EXTENSIONS = tuple(_SIGNATURES)
_HTTP_TIMEOUT = 60  # seconds of silence; without one, a dead server hangs the caller for ever


class DamagedStreamError(ValueError):
    """An archive or a transfer broke off. Callers add the file's name and the position."""


class Reader:
    """A forward-only stream that takes no byte from its source before it is asked to.

    Attributes
    ----------
    compressed : bool
        Whether the bytes come out of a decompressor.
    size : int or None
        The number of bytes in all, where that is known without reading them.
    """

    def __init__(self, stream: Any, *, compressed: bool = False, size: int | None = None) -> None:
        self.compressed = compressed
        self.size = size
        # read1 returns what a pipe holds now, where read would wait for the rest.
        self._read = stream.read1 if isinstance(stream, io.BufferedReader) else stream.read
        if compressed:
            self._read = getattr(stream, "read1", stream.read)
        self._ahead = b""

    def read(self, size: int) -> bytes:
        """Return up to `size` bytes, and none only at the end."""
        if not self._ahead:
            return self._fetch(size)
        data, self._ahead = self._ahead[:size], self._ahead[size:]
        return data

    def peek(self, size: int) -> bytes:
        """Look at the next `size` bytes; fewer if a line ends, so that a pipe is not waited on."""
        while len(self._ahead) < size and b"\n" not in self._ahead:
            if not (data := self._fetch(size - len(self._ahead))):
                break
            self._ahead += data
        return self._ahead[:size]

    def _fetch(self, size: int) -> bytes:
        try:
            return self._read(size)
        except (DamagedStreamError, MemoryError):
            raise
        except Exception as error:
            # Decompressors and network clients share no base class. An errno means the system.
            if isinstance(error, OSError) and error.errno is not None:
                raise
            if not self.compressed:
                raise DamagedStreamError(f"reading broke off ({error})") from error
            cause = "truncated" if isinstance(error, EOFError) else f"damaged ({error})"
            raise DamagedStreamError(f"the compressed data is {cause}") from error


class _RawFile(io.RawIOBase):
    """A Reader as a file, to be buffered: decompressors take a short read for the end."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._reader.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


def is_location(source: object) -> bool:
    """Tell a path, a URL or "-" from an open handle."""
    return isinstance(source, str | os.PathLike)


def local_path(location: Location) -> str | None:
    """Return the absolute path of a local file; None for a remote URL or for "-"."""
    name = os.fsdecode(location)
    if location == "-":
        return None
    if name.startswith("file://"):
        name = name.removeprefix("file://")
    elif _URL.match(name):
        return None
    if not name:
        raise ValueError("the file name is empty")
    # Not abspath, which would resolve "link/.." without following the link.
    name = os.path.expanduser(name)
    return name if os.path.isabs(name) else os.path.join(os.getcwd(), name)


def is_one_shot(location: str) -> bool:
    """Whether this is standard input, a pipe or a device."""
    if (path := local_path(location)) is None:
        return location == "-"
    return not (stat.S_ISREG(mode := os.stat(path).st_mode) or stat.S_ISDIR(mode))


def source_name(source: object) -> str:
    """Name a path, URL or handle in a message, leaving out a URL's password and query."""
    if not isinstance(source, str | os.PathLike):
        name = getattr(source, "name", None)
        return source_name(name) if is_location(name) else "the open file"
    if source == "-":
        return "standard input"
    name = os.fsdecode(source)
    if _URL.match(name):
        name = re.sub(r"://[^/]*@", "://", name, count=1)
    return name.partition("?")[0] if _is_http(name) else name


def extension(location: Location) -> str:
    """Return the last extension in lower case, with its dot."""
    return os.path.splitext(source_name(location))[1].lower()


@contextmanager
def open_source(source: Location | IO[bytes]) -> Iterator[Reader]:
    """Open a path, URL, "-" or binary handle for reading, and decompress it.

    A handle and standard input are left open.
    """
    with ExitStack() as stack:
        size, suffix = None, ""
        stream: Any
        if not isinstance(source, str | os.PathLike):
            stream = _binary_handle(source, "read")
        elif source == "-":
            stream = sys.stdin.buffer
        elif (path := local_path(source)) is None:
            stream, suffix = stack.enter_context(_open_url(source, "rb")), extension(source)
        else:
            stream, suffix = stack.enter_context(open(path, "rb")), extension(source)
            status = os.fstat(stream.fileno())
            size = status.st_size if stat.S_ISREG(status.st_mode) else None

        reader = Reader(stream, size=size)
        head = reader.peek(_SIGNATURE_BYTES)
        if not head and suffix in COMPRESSED_EXTENSIONS:
            raise DamagedStreamError("the file is empty, so its archive is truncated")
        # The content decides: browsers unpack a .gz and keep its name.
        found = next((name for name, sign in _SIGNATURES.items() if sign.match(head)), None)
        if found:
            packed = io.BufferedReader(_RawFile(reader))
            unpacked = stack.enter_context(_compression(packed, "rb", found))
            reader = Reader(unpacked, compressed=True)
        yield reader


@contextmanager
def open_target(target: Location | IO[bytes]) -> Iterator[IO[bytes]]:
    """Open a path, URL or binary handle for writing, compressing as the extension says.

    A local file is replaced only once the block has ended without an exception.
    """
    if not isinstance(target, str | os.PathLike):
        yield _binary_handle(target, "write")
        return
    path = _target_path(target)
    with _uploading(target) if path is None else _replacing(path) as stream:
        if (suffix := extension(target)) in COMPRESSED_EXTENSIONS:
            with _compression(stream, "wb", suffix) as packed:
                yield packed
        else:
            yield stream


def check_writable(target: Location) -> None:
    """Raise now what `open_target` would raise later, and leave nothing behind.

    On S3 an upload is begun and abandoned. Of another URL only the scheme is checked.
    """
    if (path := _target_path(target)) is None:
        from smart_open.transport import get_transport

        with _explaining(target):
            get_transport(scheme := os.fspath(target).partition("://")[0])
        if scheme.startswith("s3"):
            upload = _open_url(target, "wb")
            with suppress(Exception):  # the right to write need not include the right to abort
                upload.terminate()
    elif not _is_special(path):
        stream, temporary = _create_beside(os.path.realpath(path))
        stream.close()
        os.unlink(temporary)
    if (suffix := extension(target)) in COMPRESSED_EXTENSIONS:
        _compression(io.BytesIO(), "wb", suffix).close()


def _is_http(name: str) -> bool:
    return name.lower().startswith(("http://", "https://"))


def _is_special(path: str) -> bool:
    return os.path.exists(path) and not os.path.isfile(path)


def _binary_handle(handle: Any, method: str) -> Any:
    if isinstance(handle, io.TextIOBase):
        raise TypeError(f"{source_name(handle)} is open as text; open it with '{method[0]}b'")
    if not hasattr(handle, method):
        raise TypeError(f"expected a path, a URL or an open binary file, not {handle!r:.80}")
    if isinstance(handle, io.IOBase) and not getattr(handle, f"{method[:4]}able")():
        raise ValueError(f"cannot {method} {source_name(handle)}; open it with '{method[0]}b'")
    return handle


def _target_path(target: Location) -> str | None:
    if target == "-":
        raise ValueError('"-" stands for standard input and cannot be written; give a file name')
    if _is_http(os.fsdecode(target)):
        raise ValueError(f"{source_name(target)}: HTTP is read-only; write to a file and upload it")
    if (path := local_path(target)) is None:
        return None
    with suppress(FileNotFoundError):
        os.stat(path)  # a name that is too long would otherwise fail only at the renaming
    if os.path.isdir(path) or path.endswith(("/", os.sep)):
        raise IsADirectoryError(errno.EISDIR, "A file name is needed, not a folder", path)
    # A rename would replace a write-protected file, which its owner does not expect.
    if os.path.exists(path) and not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), path)
    return path


def temporary_names(name: str) -> re.Pattern[str]:
    """What `_create_beside` may call the stand-in of a file."""
    return re.compile(rf"\.{re.escape(name[:40])}\.[0-9a-f]{{12}}\.tmp")


def _create_beside(path: str) -> tuple[IO[bytes], str]:
    """Unlike tempfile's, this file gets the permissions that the umask allows."""
    folder, name = os.path.split(path)
    temporary = os.path.join(folder, f".{name[:40]}.{os.urandom(6).hex()}.tmp")
    try:
        return open(temporary, "xb"), temporary
    except OSError as error:
        raise OSError(error.errno, error.strerror, path) from None


@contextmanager
def _replacing(path: str) -> Iterator[IO[bytes]]:
    if _is_special(path):  # a pipe or a device must stay one
        with open(path, "wb") as device:
            yield device
        return
    path = os.path.realpath(path)
    stream, temporary = _create_beside(path)
    try:
        with stream:
            with suppress(OSError):  # no old file, or a file system without permissions
                os.chmod(temporary, stat.S_IMODE(os.stat(path).st_mode))
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        os.replace(temporary, path)
    except BaseException as error:
        with suppress(OSError):
            os.unlink(temporary)
        if isinstance(error, OSError) and error.errno and error.filename is None:
            error.filename = path
        raise


def _compression(stream: IO[bytes], mode: str, suffix: str) -> Any:
    """Wrap `stream` in a compressor or decompressor."""
    if suffix == ".gz":
        # No name and no time in the header, so that the same input gives the same bytes.
        return import_module("gzip").GzipFile("", mode, 6, stream, mtime=0)
    if suffix in _MODULES:
        return import_module(_MODULES[suffix]).open(stream, mode)
    from smart_open import compression

    remedy = f"{suffix} files need one more package: pip install 'smart_open[{suffix[1:]}]'"
    if suffix not in compression.get_supported_extensions():
        raise ValueError(remedy)
    kept: Any = _KeptOpen(stream)
    try:
        return compression.compression_wrapper(kept, mode, compression=suffix)
    except ImportError as error:
        raise ValueError(remedy) from error


class _KeptOpen:
    """smart_open's compressors close their file, which we have yet to sync and rename."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def close(self) -> None:
        pass


def _open_url(url: Location, mode: str) -> Any:
    import smart_open

    name = os.fspath(url)
    options = {"timeout": _HTTP_TIMEOUT} if _is_http(name) else {}
    with _explaining(url):
        return smart_open.open(name, mode, compression="disable", transport_params=options)


@contextmanager
def _uploading(url: Location) -> Iterator[IO[bytes]]:
    upload = _open_url(url, "wb")
    with _explaining(url), upload:
        yield upload


@contextmanager
def _explaining(url: Location) -> Iterator[None]:
    """Name the URL in an error, and keep its query, which may be a secret, out of it."""
    try:
        yield
    except (ImportError, NotImplementedError) as error:
        raise ValueError(f"{source_name(url)}: cannot open this kind of URL. {error}") from error
    except Exception as error:  # network clients share no base class
        message = f"{source_name(url)}: {_SECRETS.sub('', str(error))}"
        if not isinstance(error, OSError | ValueError):
            raise OSError(message) from error
        error.args = (message,)
        raise

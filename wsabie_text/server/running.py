"""Listening on a socket until the process is told to stop."""

import logging
import os
import socket
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor

import uvicorn
from starlette.types import ASGIApp

from wsabie_text.server.app import create_app
from wsabie_text.server.connections import Server
from wsabie_text.server.guard import is_loopback
from wsabie_text.server.projects import open_projects, watching

logger = logging.getLogger(__name__)

_THREADS = 4  # so that a long request does not hold up the rest; more only contend for the GIL
_GRACE = 10  # seconds for the requests in progress, at a stop


def run(
    models: Iterable[str],
    host: str,
    port: int,
    token: str | None,
    announce: Callable[[str], None],
    origins: Sequence[str] = (),
    learn: bool = False,
) -> None:
    """`wsabie serve`."""
    with bound(host, port) as listener, ThreadPoolExecutor(_THREADS) as threads:
        name = local_name(listener, host)
        if learn and name is None and token is None:
            raise ValueError(
                "--learn beyond loopback needs a token; set WSABIE_TOKEN or --token-file"
            )
        projects = open_projects(models, learn)
        if name is None and token is None:
            address = listener.getsockname()[0]
            logger.warning(
                "anyone who can reach %s may use the models and read their words; "
                "set WSABIE_TOKEN or --token-file",
                "this machine" if address in ("0.0.0.0", "::") else address,
            )
        with watching(projects.values()):
            serve(create_app(projects, threads, token, name, origins), listener, announce)


def serve(app: ASGIApp, listener: socket.socket, announce: Callable[[str], None]) -> None:
    """Run any app that has a `Guard`. `announce` gets its URL, once that will be answered."""
    config = uvicorn.Config(
        app,
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=_GRACE,
    )
    listener.listen(config.backlog)
    address, port = listener.getsockname()[:2]
    announce(f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}")
    Server(config).run([listener])


def local_name(listener: socket.socket, host: str) -> str | None:
    """What `Guard` takes under this name: None beyond loopback."""
    return host if is_loopback(listener.getsockname()[0]) else None


def bound(host: str, port: int) -> socket.socket:
    """Bound before the models load, so that a port in use is reported at once."""
    listener = None
    try:
        # asyncio turns Nagle's 40 ms delay off only where the protocol is named.
        family, kind, protocol, _, address = socket.getaddrinfo(
            host, port, type=socket.SOCK_STREAM, proto=socket.IPPROTO_TCP
        )[0]
        listener = socket.socket(family, kind, protocol)
        if os.name == "posix":  # on Windows it would let two servers share the port
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
    except (OSError, UnicodeError) as error:
        if listener is not None:
            listener.close()
        cause = getattr(error, "strerror", None) or error
        raise OSError(
            f"cannot listen on {host!r}, port {port}: {cause}; choose another --host or --port"
        ) from error
    return listener

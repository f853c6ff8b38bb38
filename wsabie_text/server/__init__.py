"""The HTTP server behind `wsabie serve`. Its interface is the routes; no name here is public.

`running` listens, and accepts `connections`. A request passes the `guard`, and a route of `app`
reads it with `bodies` and `schemas`, asks one of the `projects`, and answers with `replies`.
"""

from importlib.util import find_spec

if not all(map(find_spec, ("fastapi", "pydantic", "uvicorn"))):
    raise ImportError(
        'the server needs FastAPI and uvicorn, which the extra "serve" installs; '
        'run pip install ".[serve]" in the checkout'
    )

"""The routes of `wsabie review`. They serve only its page, and are no public interface."""

from collections.abc import Callable
from typing import Any

from fastapi import FastAPI, Request, Response
from pydantic import BaseModel, Field, ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException

from wsabie_text.review.store import ConflictError
from wsabie_text.server import bodies, replies
from wsabie_text.server.desk import Desk
from wsabie_text.server.guard import Guard


class _Next(BaseModel):
    tab: str = Field(max_length=100)
    wanted: str | None = None


class _Skip(BaseModel):
    key: str


class _Decide(_Skip):
    tags: list[str]
    rejected: list[str]
    suggested: list[str] = []


class _Undo(BaseModel):
    number: int = Field(ge=1, lt=2**63)
    time: str


class _Search(BaseModel):
    query: str = Field(max_length=1000)


def create_app(desk: Desk, local_name: str) -> FastAPI:
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    app.add_middleware(Guard, token=None, local_name=local_name)
    actions: dict[str, tuple[type[BaseModel], Callable[..., Any]]] = {
        "next": (_Next, desk.next),
        "decide": (_Decide, desk.decide),
        "skip": (_Skip, desk.skip),
        "undo": (_Undo, desk.undo),
        "search": (_Search, desk.search),
    }

    @app.get("/")
    async def page() -> Response:
        return replies.page(name="review.html")

    @app.get("/review/status")
    def status() -> Response:
        return _answer(desk.status)

    # All by POST, so that the guard keeps other sites' pages from every one.
    @app.post("/review/{action}")
    async def act(action: str, request: Request) -> Response:
        if action not in actions:
            raise HTTPException(404)
        (schema, work), body = actions[action], await bodies.read(request, bodies.JSON)
        return await run_in_threadpool(
            _answer, lambda: work(**dict(schema.model_validate_json(body)))
        )

    return app


def _answer(work: Callable[[], Any]) -> Response:
    try:
        return replies.as_json(work())
    except ValidationError as error:
        return replies.invalid(error.errors())
    except ConflictError as error:
        return replies.problem(409, str(error))
    except (OSError, ValueError) as error:  # such as a full disk; the page keeps the answer
        return replies.problem(503, str(error))

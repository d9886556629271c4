"""Shared HTTP helpers: tolerant JSON, names in paths, pagination and ETags."""

from collections.abc import Callable, Coroutine, Sequence
from datetime import UTC, datetime
from typing import Annotated, Any, Generic, TypeVar
from urllib.parse import unquote

from fastapi import APIRouter, Depends, Path, Query, Request, Response
from fastapi.responses import JSONResponse
from fastapi.routing import APIRoute
from pydantic import AfterValidator, BaseModel, Field

from lorewright import jsontext, limits
from lorewright.errors import Problem
from lorewright.formats.decoding import decode, parse
from lorewright.ranges import Span

T = TypeVar("T")


def _decoded(segment: str) -> str:
    name = unquote(segment)
    if "\0" in name or len(name) > limits.NAME_LENGTH:
        raise ValueError(f"can have at most {limits.NAME_LENGTH} characters, all of them ordinary ones")
    return name


PathName = Annotated[str, AfterValidator(_decoded)]
"""Routing sees paths still percent-encoded, so that a name may hold a slash."""
Uid = Annotated[int, Path(ge=0, le=limits.INTEGER)]
Counter = Annotated[int, Field(ge=0, lt=2**62)]


class JsonResponse(JSONResponse):
    def render(self, content: Any) -> bytes:
        return jsontext.encode(content)


class _JsonRequest(Request):
    async def json(self) -> Any:
        return parse(decode(await self.body(), "bad_json"), "bad_json")


class _JsonRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_json(request: Request) -> Response:
            return await handle(_JsonRequest(request.scope, request.receive))

        return handle_json


class ErrorBody(BaseModel):
    error: Problem


def new_router(tag: str) -> APIRouter:
    return APIRouter(
        prefix="/v1",
        tags=[tag],
        responses={"4XX": {"model": ErrorBody}},
        route_class=_JsonRoute,
        default_response_class=JsonResponse,
    )


async def _file(request: Request) -> bytes:
    return await request.body()


FileBytes = Annotated[bytes, Depends(_file)]
FILE_BODY = {"requestBody": {"required": True, "content": {"*/*": {"schema": {"type": "string", "format": "binary"}}}}}


class Page(BaseModel, Generic[T]):
    items: list[T]
    next: str | None = None


class Paging:
    def __init__(
        self,
        limit: Annotated[int, Query(ge=1, le=500)] = 100,
        cursor: Annotated[str | None, Query(pattern=r"^[0-9]{1,18}$")] = None,
    ) -> None:
        self.limit = limit
        self.cursor = None if cursor is None else int(cursor)

    def of(self, everything: Sequence[Any], view: Callable[[Any], T] = lambda item: item) -> Page[T]:
        """A page of a list that is short enough to have been read whole."""
        start = self.cursor or 0
        end = start + self.limit
        return Page(
            items=[view(item) for item in everything[start:end]], next=str(end) if end < len(everything) else None
        )


Paged = Annotated[Paging, Depends()]


class Range(BaseModel):
    start: int
    end: int

    @classmethod
    def list_of(cls, spans: Sequence[Span]) -> list["Range"]:
        return [cls(start=span.start, end=span.end) for span in spans]


def moment(seconds: float | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)


def lists_etag(header: str | None, etag: str) -> bool:
    """Whether an `If-Match` or `If-None-Match` header lists `etag`. A proxy may have weakened it on the way."""
    return any(tag.strip().removeprefix("W/").strip('"') == etag.strip('"') for tag in (header or "").split(","))


def not_modified(request: Request, response: Response, etag: str) -> Response | None:
    """Set the response's ETag. Return a 304 response if the client already has this version."""
    headers = {"ETag": etag, "Cache-Control": "private, no-cache"}
    response.headers.update(headers)
    return (
        Response(status_code=304, headers=headers) if lists_etag(request.headers.get("if-none-match"), etag) else None
    )

"""Files of any size. They pass through a temporary file, on the way in and on the way out."""

import tempfile
from collections.abc import AsyncIterator, Iterable, Iterator
from typing import IO, Annotated

from fastapi import Depends, Path, Query, Request, Response
from fastapi.responses import StreamingResponse
from starlette.concurrency import run_in_threadpool

from api.gate import Access, CurrentWorkspace
from api.wire import FILE_BODY, FileBytes, new_router
from lorewright import limits
from lorewright.db import uploads

router = new_router("import and export")

_UPLOAD_ID = r"^[A-Za-z0-9_-]{1,64}$"
_MOST_PARTS = 10_000


@router.put("/uploads/{upload}/{number}", status_code=204, openapi_extra=FILE_BODY)
def put_part(
    workspace: CurrentWorkspace,
    upload: Annotated[str, Path(pattern=_UPLOAD_ID)],
    number: Annotated[int, Path(ge=0, lt=_MOST_PARTS)],
    body: FileBytes,
) -> None:
    """Send one part of a file that is too large for one request. The file may be cut at any byte.

    Make up an id for `upload`, and number the parts from 0. A part may be sent again. Then call `PUT /v1/chats/{chat}`
    or `POST /v1/import` with `upload`, the number of `parts` and no body. That call uses the parts up, even if it
    refuses the file. A file may have 2 GB, and an upload that is not finished expires an hour after its last part.
    """
    with workspace.write() as tx:
        uploads.add(tx, upload, number, body)


async def _sent_file(
    request: Request,
    workspace: CurrentWorkspace,
    upload: Annotated[
        str | None, Query(pattern=_UPLOAD_ID, description="Read the parts of this upload instead of the body.")
    ] = None,
    parts: Annotated[int, Query(ge=1, le=_MOST_PARTS, description="How many parts the upload has.")] = 1,
) -> AsyncIterator[IO[bytes]]:
    with tempfile.SpooledTemporaryFile(limits.MB) as file:
        if upload:
            await run_in_threadpool(_join_parts, workspace, upload, parts, file)
        else:
            async for chunk in request.stream():
                file.write(chunk)
        yield file


def _join_parts(workspace: Access, upload: str, parts: int, file: IO[bytes]) -> None:
    with workspace.read() as tx:
        for part in uploads.read(tx, upload, parts):
            file.write(part)
    with workspace.write() as tx:  # before the import, so that it can use the space again
        uploads.remove(tx, upload)


SentFile = Annotated[IO[bytes], Depends(_sent_file)]


def file_response(content: Iterable[bytes], media_type: str) -> Response:
    """Read all of `content` now, so that no transaction stays open for a slow client."""
    file = tempfile.SpooledTemporaryFile(limits.MB)  # noqa: SIM115
    for piece in content:
        file.write(piece)

    def chunks() -> Iterator[bytes]:
        with file:
            file.seek(0)
            while chunk := file.read(limits.MB):
                yield chunk

    return StreamingResponse(chunks(), media_type=media_type, headers={"Content-Length": str(file.tell())})

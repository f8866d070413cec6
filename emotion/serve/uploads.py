"""A request's files, which stay in memory and within the limits."""

import asyncio
import io
import sys
from collections import defaultdict
from collections.abc import AsyncGenerator
from contextlib import suppress

from fastapi import HTTPException, Request
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect

from emotion.errors import EmotionError
from emotion.media.audio import read_blocks
from emotion.media.containers import stated_seconds
from emotion.serve.guards import Limits
from emotion.utterance import Utterance

ROLES = ("reference", "enroll", "speakers")  # a form's other files are the recordings
MOST_FILES = 200
UPLOAD_S = 300  # or a few stalled clients could hold every place in the queue


class Upload(io.BytesIO):
    def __init__(self, name: str, content: bytes) -> None:
        super().__init__(content)
        self.name = name


class InMemoryParser(MultiPartParser):
    spool_max_size = sys.maxsize


async def read_uploads(request: Request, name: str, limits: Limits) -> dict[str, list[Upload]]:
    """Return the request's files by their role, which for a recording is "file"."""
    try:
        async with asyncio.timeout(UPLOAD_S):
            if request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
                return await _read_form(request, limits)
            content = b"".join([piece async for piece in _body(request, limits)])
    except TimeoutError as error:
        raise HTTPException(408, f"The upload took over {UPLOAD_S} seconds.") from error
    except ClientDisconnect as error:
        raise HTTPException(400, "The upload broke off.") from error
    return {"file": [Upload(name, content)]} if content else {}


async def _body(request: Request, limits: Limits) -> AsyncGenerator[bytes, None]:
    too_large = HTTPException(413, f"A request can have at most {limits.megabytes:g} MB.")
    left = limits.megabytes * 1e6
    if int(request.headers.get("content-length", 0)) > left:
        raise too_large
    async for piece in request.stream():
        left -= len(piece)
        if left < 0:
            raise too_large
        yield piece


async def _read_form(request: Request, limits: Limits) -> dict[str, list[Upload]]:
    try:
        form = await InMemoryParser(request.headers, _body(request, limits), max_files=MOST_FILES).parse()
    except (MultiPartException, ValueError, LookupError) as error:
        raise HTTPException(400, f"The form cannot be read: {error}") from error
    uploads = defaultdict(list)
    for field, part in form.multi_items():
        if not isinstance(part, UploadFile):
            raise HTTPException(400, f"The field '{field}' is text. Send a file's content, and options in the query.")
        uploads[field if field in ROLES else "file"].append(Upload(part.filename or field, await part.read()))
    await form.close()
    return dict(uploads)


def require_short(recordings: list[Upload], limits: Limits) -> None:
    """Decode until the limit, since a small file can hold hours and a header can lie. `predict` names bad files."""
    too_long = HTTPException(413, f"A request can have at most {limits.minutes:g} minutes of audio.")
    left = 60 * limits.minutes
    for upload in recordings:
        content, allowed = upload.getvalue(), left
        with suppress(EmotionError):
            for number, (frames, rate) in enumerate(read_blocks(Utterance(upload.name, recording=content))):
                left -= len(frames) / rate
                # Only a recording of several blocks is worth a look at its header, to spare the rest of the decoding.
                if left < 0 or (number == 1 and stated_seconds(content) > allowed):
                    raise too_long

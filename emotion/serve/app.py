"""The routes."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import Depends, FastAPI, HTTPException, Query, Request, Response, WebSocket
from fastapi.responses import FileResponse
from pydantic import BaseModel, ConfigDict, Field

from emotion import __version__
from emotion.errors import EmotionError, require
from emotion.inference.colours import colours_of
from emotion.inference.predictor import Predictor
from emotion.inference.text import SUBTITLES, as_text, columns_of
from emotion.runtime.threads import core_count
from emotion.serve.guards import Limits, Places, require_token
from emotion.serve.live import serve_stream
from emotion.serve.uploads import Upload, read_uploads, require_short

PAGE = Path(__file__).parent / "page"
PAGE_FILES = {"/": "index.html", "/page.css": "page.css", "/page.js": "page.js", "/capture.js": "capture.js"}
PAGE_POLICY = "default-src 'self'; media-src blob:; img-src data:; frame-ancestors 'none'"
MEDIA_TYPES = {"json": "application/json", "csv": "text/csv", "srt": "application/x-subrip", "vtt": "text/vtt"}

_FILE = {"type": "string", "format": "binary"}
_FILES = {"type": "array", "items": _FILE}
_FORM = {"type": "object", "properties": {"file": _FILES, "reference": _FILES, "enroll": _FILES, "speakers": _FILE}}
BODY = {"content": {"application/octet-stream": {"schema": _FILE}, "multipart/form-data": {"schema": _FORM}}}
REFUSALS: dict[int | str, dict[str, Any]] = {
    400: {"description": "The request holds no file, or is malformed."},
    401: {"description": "The token is missing or wrong."},
    413: {"description": "The request is too large, or its audio too long."},
    422: {"description": "An option or a file cannot be used."},
    503: {"description": "The queue is full."},
}


class PredictOptions(BaseModel):
    model_config = ConfigDict(extra="forbid")

    labels: str | None = Field(None, description="Answer only with these labels, with commas between.")
    timeline: bool = Field(False, description="Label each stretch of speech, with its times.")
    text: str | None = Field(None, description="What the one clip says, for a model that reads text.")
    explain: bool = Field(False, description="Add the moments that carried the label, in JSON.")
    format: Literal["json", "csv", "srt", "vtt"] = "json"
    name: str = Field("upload", description="What the answers call a raw body.")


def create_app(predictor: Predictor, limits: Limits | None = None, token: str | None = None) -> FastAPI:
    """Make the ASGI application for a loaded model."""
    info, limits = predictor.info, limits or Limits()
    is_servable = info.sources & {"audio", "text"} and not info.any_source
    require(is_servable, f"{info.name} cannot be served: it does not label audio or text.")
    requests, streams = Places(limits.queue), Places(limits.queue)
    workers = ThreadPoolExecutor(core_count())

    async def authorise(request: Request) -> None:
        require_token(request, token)

    # FastAPI's own pages of documentation would load their scripts from elsewhere.
    app = FastAPI(title="emotion", version=__version__, docs_url=None, redoc_url=None)
    guarded = [Depends(authorise)]

    @app.get("/health")
    async def health() -> dict[str, str]:
        """Say that the server is up, and its model loaded."""
        return {"status": "ok"}

    @app.get("/model", dependencies=guarded)
    async def model() -> dict[str, Any]:
        """Give the model's labels and card, and the server's limits."""
        labels = info.answers.names
        described = {"model": info.name, "labels": labels, "colours": colours_of(labels), "card": info.card}
        return described | {"limits": asdict(limits)}

    @app.post("/predict", dependencies=guarded, openapi_extra={"requestBody": BODY}, responses=REFUSALS)
    async def predict(request: Request, options: Annotated[PredictOptions, Query()]) -> Response:
        """Label a recording, which is the raw body or a form's file, as `emotion predict` does."""
        with requests.one():
            uploads = await read_uploads(request, options.name, limits)
            text = await asyncio.wrap_future(workers.submit(_answer, predictor, uploads, options, limits))
        return Response(text.encode(errors="backslashreplace"), media_type=MEDIA_TYPES[options.format])

    @app.websocket("/live")
    async def live(socket: WebSocket) -> None:
        await serve_stream(socket, predictor, streams, token)

    async def page(request: Request) -> FileResponse:
        name = PAGE_FILES[request.scope["route"].path]
        return FileResponse(PAGE / name, headers={"Content-Security-Policy": PAGE_POLICY})

    for route in PAGE_FILES:
        app.add_api_route(route, page, include_in_schema=False)
    return app


def _answer(predictor: Predictor, uploads: dict[str, list[Upload]], options: PredictOptions, limits: Limits) -> str:
    files, speakers = uploads.get("file", []), uploads.get("speakers", [None])[0]
    if not files and options.text is None:
        raise HTTPException(400, "Send a recording as the body, or as a file in a form.")
    require_short([*files, *uploads.get("reference", []), *uploads.get("enroll", [])], limits)
    timeline = options.timeline or speakers is not None or options.format in SUBTITLES
    try:
        require(len(files) == 1 or options.format not in SUBTITLES, "Subtitles take one recording.")
        require(options.format == "json" or not options.explain, "explain needs the format json.")
        answers = predictor.predict(
            files,
            labels=options.labels,
            reference=uploads.get("reference"),
            text=options.text,
            timeline=timeline,
            speakers=speakers,
            explain=options.explain,
            enroll=uploads.get("enroll"),
        )
    except EmotionError as error:
        raise HTTPException(422, str(error).encode(errors="backslashreplace").decode()) from error
    columns = columns_of(predictor.adapted(options.labels).info, timeline, speakers is not None)
    return "".join(as_text(answers, options.format, columns))

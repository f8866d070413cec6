"""The WebSocket: PCM in binary messages, and an answer as JSON for each stretch of speech."""

import asyncio
from contextlib import suppress

import numpy as np
from fastapi import HTTPException, WebSocket, WebSocketDisconnect, status
from fastapi.concurrency import run_in_threadpool

from emotion.errors import EmotionError, require
from emotion.inference.live import Live
from emotion.inference.predictor import Predictor
from emotion.serve.guards import Places, require_token
from emotion.storage.tables import to_number

ENCODINGS = {"s16": "<i2", "f32": "<f4"}
PARAMETERS = ("sample_rate", "encoding", "labels", "token")
SILENT_S = 60  # without a message, after which the stream is closed


async def serve_stream(socket: WebSocket, predictor: Predictor, places: Places, token: str | None) -> None:
    await socket.accept()
    with suppress(WebSocketDisconnect):
        try:
            require_token(socket, token)
            with places.one():
                await _answer_stream(socket, predictor)
            await socket.close()
        except HTTPException as error:
            is_busy = error.status_code == 503
            await _refuse(socket, error.detail, status.WS_1013_TRY_AGAIN_LATER if is_busy else None)
        except EmotionError as error:
            await _refuse(socket, str(error))
        except TimeoutError:
            await _refuse(socket, f"No audio came for {SILENT_S} seconds.")


async def _answer_stream(socket: WebSocket, predictor: Predictor) -> None:
    query = socket.query_params
    require(set(query) <= set(PARAMETERS), f"The query takes only {', '.join(PARAMETERS)}.")
    require(query.get("encoding", "s16") in ENCODINGS, "The encoding is s16 or f32.")
    dtype = np.dtype(ENCODINGS[query.get("encoding", "s16")])
    live = Live(predictor.adapted(query.get("labels")), to_number(query.get("sample_rate", "16000")) or 0)
    pending = b""  # a message may end within a sample
    while (piece := await _next_piece(socket)) is not None:
        pending += piece
        count = len(pending) // dtype.itemsize
        samples, pending = np.frombuffer(pending, dtype, count), pending[count * dtype.itemsize :]
        for answer in await run_in_threadpool(live.push, samples):
            await socket.send_json(answer)
    for answer in await run_in_threadpool(live.finish):
        await socket.send_json(answer)


async def _next_piece(socket: WebSocket) -> bytes | None:
    """Wait for more audio, or for the client to say that it has ended."""
    message = await asyncio.wait_for(socket.receive(), SILENT_S)
    if message["type"] == "websocket.disconnect":
        raise WebSocketDisconnect
    require(message.get("text") in (None, "end"), 'Send audio in binary messages, and the text "end" after the last.')
    return message.get("bytes")


async def _refuse(socket: WebSocket, cause: str, code: int | None = None) -> None:
    await socket.send_json({"detail": cause})
    await socket.close(code or status.WS_1008_POLICY_VIOLATION)

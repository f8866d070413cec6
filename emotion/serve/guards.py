"""What the server refuses before it does any work."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from fastapi import HTTPException
from starlette.requests import HTTPConnection


@dataclass(frozen=True)
class Limits:
    megabytes: float = 50  # of a request
    minutes: float = 20  # of all the audio in a request
    queue: int = 32  # requests in hand, and as many live streams


class Places:
    """It counts those who are being served, on the event loop's thread, and turns away any more."""

    def __init__(self, count: int) -> None:
        self.count, self.taken = count, 0

    @contextmanager
    def one(self) -> Iterator[None]:
        if self.taken >= self.count:
            raise HTTPException(503, f"The server has its limit of {self.count} in hand.", {"Retry-After": "1"})
        self.taken += 1
        try:
            yield
        finally:
            self.taken -= 1


def require_token(connection: HTTPConnection, token: str | None) -> None:
    if token is None:
        return
    scheme, _, given = connection.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer":
        # A browser cannot put a header on a WebSocket.
        given = connection.query_params.get("token", "") if connection.scope["type"] == "websocket" else ""
    if not secrets.compare_digest(given.encode(), token.encode()):
        raise HTTPException(
            401, "This server needs its token: Authorization: Bearer TOKEN.", {"WWW-Authenticate": "Bearer"}
        )

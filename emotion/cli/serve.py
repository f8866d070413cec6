"""`emotion serve`."""

import socket
from typing import Annotated

from typer import Option

from emotion.cli.common import Device, Trained, load_model
from emotion.errors import EmotionError, require

LARGEST_MESSAGE = 2**20  # bytes, on the WebSocket


def serve(
    run: Trained = "ready",
    host: Annotated[str, Option(help="0.0.0.0 lets other machines connect.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes a free one.")] = 8000,
    token: Annotated[str | None, Option(envvar="EMOTION_TOKEN", help="Require this bearer token.")] = None,
    max_megabytes: Annotated[float, Option(min=0.001, help="Of a request.")] = 50,
    max_minutes: Annotated[float, Option(min=0.001, help="Of a request's audio.")] = 20,
    queue: Annotated[int, Option(min=1, help="The most requests in hand, and the most live streams.")] = 32,
    device: Device = "auto",
) -> None:
    """Answer over HTTP and a WebSocket, with a page to try the model on."""
    import uvicorn

    from emotion.runtime.progress import notify
    from emotion.serve.app import create_app
    from emotion.serve.guards import Limits

    require(token != "", "--token is empty.")
    app = create_app(load_model(run, device), Limits(max_megabytes, max_minutes, queue), token)
    is_v6 = ":" in host
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if is_v6 else socket.AF_INET)
    except OSError as error:
        raise EmotionError(f"Cannot listen on {host}, port {port}: {error.strerror}.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    notify(f"Serving on http://{f'[{host}]' if is_v6 else host}:{listener.getsockname()[1]}")
    # A log of requests would hold file names, and a stream's token.
    config = uvicorn.Config(app, log_level="warning", access_log=False, ws_max_size=LARGEST_MESSAGE)
    uvicorn.Server(config).run([listener])

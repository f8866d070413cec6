"""Clients of `emotion serve`, for benchmark.py."""

import http.client
import json
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import psutil
from websockets.sync.client import connect

import emotion
from emotion.media.audio import SAMPLE_RATE
from emotion.media.front_end import speech_spans

CLIENTS = 16
PIECE = SAMPLE_RATE // 50


@contextmanager
def server() -> Iterator[tuple[psutil.Popen, str]]:
    command = [sys.executable, "-m", "emotion", "serve", "--port=0"]
    process = psutil.Popen(command, stderr=subprocess.PIPE, text=True)
    try:
        address = next(line for line in process.stderr if "Serving" in line).split("//")[-1].strip()
        threading.Thread(target=process.stderr.read, daemon=True).start()
        yield process, address
    finally:
        process.terminate()


def post_all(address: str, bodies: Sequence[bytes]) -> list[int]:
    """Send the bodies from several clients at once, and return the status of each."""

    def client(own: Sequence[bytes]) -> list[int]:
        statuses = []
        with closing(http.client.HTTPConnection(address)) as connection:
            for body in own:
                connection.request("POST", "/predict", body)
                response = connection.getresponse()
                json.loads(response.read())
                statuses.append(response.status)
        return statuses

    with ThreadPoolExecutor(CLIENTS) as pool:
        shares = list(pool.map(client, [bodies[number::CLIENTS] for number in range(CLIENTS)]))
    return [shares[place % CLIENTS][place // CLIENTS] for place in range(len(bodies))]


def live_delay(address: str, file: Path) -> float:
    """Send a clip and then room tone in real time, and return the seconds from the end of speech to its answer."""
    samples = emotion.load_audio(emotion.Utterance("clip", file))
    spoken = speech_spans(samples)[-1][1] / SAMPLE_RATE
    quiet = np.random.default_rng(0).normal(0, samples.std() / 300, 3 * SAMPLE_RATE)
    samples = np.concatenate([samples, quiet]).astype("<f4")
    with connect(f"ws://{address}/live?encoding=f32", proxy=None) as socket:
        started = time.perf_counter()
        for end in range(PIECE, len(samples), PIECE):
            while (wait := started + end / SAMPLE_RATE - time.perf_counter()) > 0:
                try:
                    answer = json.loads(socket.recv(wait))
                except TimeoutError:
                    break
                if answer["end"] > spoken - 0.5:  # it is the clip's last stretch
                    return time.perf_counter() - started - spoken
            socket.send(samples[end - PIECE : end].tobytes())
    raise RuntimeError(f"{file} got no answer.")

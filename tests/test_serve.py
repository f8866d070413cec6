"""The server as a process of its own, on the loopback address."""

import io
import json
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import httpx
import numpy as np
import pytest
import soundfile
import soxr
from helpers import CHROMIUM, chromium, probabilities, serving
from websockets.exceptions import ConnectionClosedError
from websockets.sync.client import connect

import emotion

TOKEN = "sesame"


@pytest.fixture(scope="module")
def address(exported):
    with serving(exported, "--token", TOKEN, "--max-megabytes=2", "--max-minutes=1", "--queue=4") as address:
        yield address


@pytest.fixture
def client(address):
    with httpx.Client(base_url=address, headers={"Authorization": f"Bearer {TOKEN}"}, trust_env=False) as client:
        yield client


@pytest.fixture
def talk(demo):
    """A file with three stretches of speech."""
    samples = np.concatenate([np.pad(emotion.load_audio(u), (0, 16000)) for u in demo[:19:9]])
    soundfile.write("talk.wav", samples, 16000)
    return Path("talk.wav")


def stream(address, query=""):
    return connect(f"{address.replace('http', 'ws')}/live?token={TOKEN}&{query}", proxy=None)


def test_it_describes_itself(address, client):
    assert address.startswith("http://127.0.0.1:") and client.get("/health").json() == {"status": "ok"}
    model = client.get("/model").json()
    assert model["labels"] == ["angry", "happy", "neutral", "sad"] and "SYNTHETIC" in model["card"]
    assert "timeline" in str(client.get("/openapi.json").json()["paths"]["/predict"])


def test_it_needs_its_token(address, client):
    for headers in ({"Authorization": ""}, {"Authorization": "Bearer other"}):
        assert client.post("/predict", content=b"x", headers=headers).status_code == 401
        assert client.get("/model", headers=headers).status_code == 401
    with connect(f"{address.replace('http', 'ws')}/live", proxy=None) as live:
        assert "token" in json.loads(live.recv())["detail"]


@pytest.mark.parametrize("flags", [{}, {"timeline": "true"}, {"labels": "sad,angry"}, {"format": "vtt"}])
def test_it_answers_as_the_command_does(flags, client, command, exported, talk):
    words = [f"--{key}={value}".removesuffix("=true") for key, value in ({"format": "json"} | flags).items()]
    expected = command("predict", exported, talk, *words)[1]
    assert client.post("/predict", params=flags | {"name": talk.name}, content=talk.read_bytes()).text == expected
    assert client.post("/predict", params=flags, files={"file": (talk.name, talk.read_bytes())}).text == expected


def test_a_form_takes_a_reference_and_speakers(client, exported, talk, demo):
    Path("a.rttm").write_text("SPEAKER talk 1 0 60 <NA> <NA> anna <NA> <NA>")
    paths = {"file": talk, "speakers": Path("a.rttm"), "reference": demo[20].audio}
    answers = client.post("/predict", files={key: (path.name, path.read_bytes()) for key, path in paths.items()}).json()
    assert answers == emotion.load(exported).predict(talk, speakers="a.rttm", reference=demo[20].audio)
    assert [answer["speaker"] for answer in answers] == ["anna"] * 3


def test_it_opens_nothing_that_a_client_names(client, talk):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url, path = f"http://127.0.0.1:{listener.getsockname()[1]}/a.wav", str(talk.absolute())
        playlists = [f"#EXTM3U\n#EXT-X-TARGETDURATION:9\n#EXTINF:9,\n{name}\n#EXT-X-ENDLIST\n" for name in (url, path)]
        for body in [*playlists, f"ffconcat version 1.0\nfile '{path}'\n", path, url]:
            assert client.post("/predict", params={"name": path}, content=body).status_code == 422
        for key in ("reference", "speakers", "file"):
            assert client.post("/predict", params={key: path}, content=talk.read_bytes()).status_code == 422
            assert client.post("/predict", files={key: (None, path)}).status_code == 400
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_input_past_a_limit_is_refused(client):
    soundfile.write(small := io.BytesIO(), np.zeros(16000 * 100), 16000, format="FLAC")
    for content, cause in (
        (bytes(2_000_001), "2 MB"),
        (iter([bytes(10**6)] * 3), "2 MB"),
        (small.getvalue(), "minutes"),
    ):
        response = client.post("/predict", content=content)
        assert response.status_code == 413 and cause in response.json()["detail"]


def test_a_full_queue_is_refused_and_then_free_again(address, client, talk):
    head = f"POST /predict HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {TOKEN}\r\nContent-Length: 9\r\n"
    with ExitStack() as stalled:
        for _ in range(4):
            connection = stalled.enter_context(socket.create_connection(("127.0.0.1", httpx.URL(address).port)))
            connection.sendall(f"{head}Expect: 100-continue\r\n\r\n".encode())
            assert b"100" in connection.recv(99)
        assert client.post("/predict", content=talk.read_bytes()).status_code == 503
        assert client.get("/health").is_success
    assert any(client.post("/predict", content=talk.read_bytes()).is_success for _ in range(50))


def test_a_bad_upload_harms_no_other(client, talk):
    good = talk.read_bytes()
    bodies = [good, b"", good, good[:9000], good, b"RIFF" + bytes(99)] * 4
    with ThreadPoolExecutor(3) as pool:
        responses = list(pool.map(lambda body: client.post("/predict", content=body), bodies))
    assert [response.status_code for response in responses] == [200, 400, 200, 422, 200, 422] * 4
    assert len({response.text for response in responses[::2]}) == 1 and "truncated" in responses[3].text
    broken = {"content-type": "multipart/form-data; boundary=x"}
    assert client.post("/predict", content=b"--y\r\n\xff", headers=broken).status_code == 400


def test_live_speech_is_answered_as_it_ends(address, exported, talk):
    expected = emotion.load(exported).predict(talk, timeline=True)
    pcm = soxr.resample(soundfile.read(talk, dtype="int16")[0], 16000, 48000).tobytes()
    cut = 2 * round(48000 * (expected[0]["end"] + 0.7)) + 1  # within a sample
    with stream(address, "sample_rate=48000") as live:
        live.send(pcm[:cut])
        answers = [json.loads(live.recv(timeout=30))]
        live.send(pcm[cut:]), live.send("end")
        answers += map(json.loads, live)
    assert [a["start"] for a in answers] == pytest.approx([a["start"] for a in expected], abs=0.07)
    np.testing.assert_allclose(probabilities(answers), probabilities(expected), atol=0.15)


@pytest.mark.parametrize(
    ("query", "cause"), [("sample_rate=3", "sample rate"), ("encoding=f32", "NaN"), ("rate=8000", "takes only")]
)
def test_a_bad_stream_is_told_why(query, cause, address):
    with stream(address, query) as live:
        if cause == "NaN":
            live.send(np.full(9, np.nan, "<f4").tobytes())
        assert cause in json.loads(live.recv())["detail"]
        with pytest.raises(ConnectionClosedError):
            live.recv()


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
def test_the_page(address, talk):
    microphone = ["--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream"]
    with chromium(*microphone, f"--use-file-for-fake-audio-capture={talk.absolute()}") as page:
        requests, stretches = [], page.locator("li button")
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address)
        page.get_by_label("token").fill(TOKEN)
        page.keyboard.press("Enter")
        page.locator("#login").wait_for(state="hidden")

        name = "<img src=x onerror=alert(1)>" + "long" * 20 + ".wav"
        with page.expect_file_chooser() as chooser:
            page.get_by_text("Choose a file").press("Enter")
        chooser.value.set_files({"name": name, "mimeType": "audio/wav", "buffer": talk.read_bytes()})
        stretches.nth(2).press("Enter")
        assert page.locator("h2").inner_text() == name and not page.locator("img").count()
        assert page.locator("audio").evaluate("player => !player.paused && player.currentTime > 3")
        assert page.evaluate("document.documentElement.scrollWidth") <= 390

        page.get_by_role("button", name="Speak").press("Enter")
        page.get_by_text("From the microphone").wait_for()
        stretches.first.wait_for()
        page.get_by_role("button", name="Stop").press("Enter")
        page.get_by_text("Press one to hear it").wait_for()
        stretches.first.click()
        assert page.locator("audio").evaluate("player => !player.paused")
        assert all(url.removeprefix("blob:").startswith((address, "data:")) for url in requests)

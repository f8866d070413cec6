import re
import shlex
import shutil
from pathlib import Path

import api
import httpx
import numpy as np
import pytest
import soundfile
from helpers import serving
from results import filled

import emotion

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SHOWN = {"fit": "baseline", "evaluate": "95%", "compare": "Holm", "inspect": "Duplicates", "extract": ".csv"}
EXAMPLES = [
    pytest.param(language, code, id=f"{page.stem}-{number}")
    for page in PAGES[1:]
    for number, (language, code) in enumerate(re.findall(r"```(sh|python)\n(.*?)```", page.read_text("utf-8"), re.S))
]


@pytest.mark.parametrize(("language", "code"), EXAMPLES)
def test_the_examples_run(language, code, command, capsys):
    if language == "python":
        exec(code, {})
        assert capsys.readouterr().out
    else:
        for line in code.splitlines():
            status, out, err = command(*(arguments := shlex.split(line)[1:]))
            assert status == 0 and SHOWN[arguments[0]] in out, err


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        headings = re.findall(r"^#+ (.*)", (page.parent / (target or page.name)).read_text("utf-8", "ignore"), re.M)
        assert not anchor or anchor in [re.sub("[`?,']", "", h.lower()).replace(" ", "-") for h in headings]


def test_the_results_page_shows_the_stored_figures():
    page = "".join(page.read_text("utf-8") for page in PAGES)
    assert filled(page) == page
    stored = {file.stem for file in ROOT.glob("docs/results/*.json")}
    assert set(re.findall(r"<!-- (\w+) -->", page)) == {"end", "overview", *stored}


def test_the_api_page_has_every_public_name_as_it_is_documented():
    assert api.PAGE.read_text("utf-8") == api.page(), "Run python tools/api.py"
    assert set(" ".join(api.SECTIONS.values()).split()) == set(emotion.__all__) - {"registry", "Batch"}


def test_the_walk_through_runs(demo, tiny_whisper, command):
    for utterance in demo:
        folder = Path("recordings", utterance.label)
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(utterance.audio, folder / f"{utterance.speaker}_{utterance.id}.wav")
    soundfile.write("call.wav", np.concatenate([emotion.load_audio(u)[::-1] for u in demo[:3]]), 16000)
    lines = re.findall(r"^emotion (.*)", (ROOT / "docs/walkthrough.md").read_text("utf-8"), re.M)
    *steps, serve = map(shlex.split, lines)
    for step in steps:
        if step[1] != "ready":  # which needs a download, and has tests of its own
            status, _, err = command(*step, *([f"model.encoders=[{tiny_whisper}]"] if step[0] == "fit" else []))
            assert status == 0, err
    with serving(*serve[1:]) as address, httpx.Client(base_url=address, trust_env=False) as client:
        assert client.post("/predict", content=Path("call.wav").read_bytes()).json()[0]["label"]

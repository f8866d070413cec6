from dataclasses import replace

import pytest
from helpers import CHROMIUM, chromium, write_manifest

import emotion

NAMES = {"angry": "生气", "happy": "<script>document.title='run'</script>", "neutral": "=1+1", "sad": '"><img src=x>'}


@pytest.fixture(scope="session")
def odd_run(demo, tmp_path_factory):
    folder = tmp_path_factory.mktemp("odd")
    manifest = write_manifest(folder / "a.csv", [replace(u, label=NAMES[u.label].replace('"', "'")) for u in demo])
    return emotion.fit("restcn_fda", manifest, folds=2, out=folder / "run", options={"train.epochs": 5})


def test_labels_stay_text(odd_run):
    page = (odd_run.path / "report.html").read_text("utf-8")
    assert "生气" in page and "&lt;script&gt;" in page and "<script" not in page and "<img" not in page


@pytest.mark.parametrize(
    ("kind", "parts"),
    [
        (
            "demo_run",
            ["SYNTHETIC", "Confusion matrix", "By label", "Calibration", "Attention", "most confident errors"],
        ),
        ("regressor", ["valence", "CCC", "<circle", "largest errors"]),
        ("converter", ["articulatory values", "<circle", "speaker mean baseline"]),
    ],
)
def test_each_kind_of_model_has_its_parts(kind, parts, request):
    page = (request.getfixturevalue(kind).path / "report.html").read_text("utf-8")
    assert not [part for part in [*parts, "95%", "linear baseline", "By speaker", "Training loss"] if part not in page]


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
def test_it_shows_in_a_browser(odd_run):
    with chromium() as page:
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(url := (odd_run.path / "report.html").as_uri())
        assert requests == [url] and page.title().startswith("restcn_fda")
        assert page.locator(".confusion tr:first-child th").all_inner_texts()[1:] == odd_run.summary["labels"]
        assert page.locator("tr.strong td").nth(1).inner_text() == f"{100 * odd_run.scores['ua']:.1f}"
        assert [chart.bounding_box()["height"] > 150 for chart in page.locator("svg").all()] == [True] * 6
        assert page.evaluate("document.documentElement.scrollWidth") <= 390

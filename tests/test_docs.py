import re
import shlex
from pathlib import Path

import pytest
from results import filled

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
        assert not anchor or anchor in [re.sub("[`?,]", "", h.lower()).replace(" ", "-") for h in headings]


def test_the_results_page_shows_the_stored_figures():
    page = (ROOT / "docs/results.md").read_text("utf-8")
    assert filled(page) == page
    assert set(re.findall(r"<!-- (\w+) -->", page)) == {"end", *(f.stem for f in ROOT.glob("docs/results/*.json"))}

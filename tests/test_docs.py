import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [
    ROOT / "README.md",
    ROOT / "export/README.md",
    *sorted(ROOT.glob("docs/*.md")),
    *sorted(ROOT.glob("lssdet_edge/weights/*/README.md")),
]


def test_the_python_examples_run(lssdet, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lssdet("demo")
    names = {}
    for page in PAGES:
        for example in re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL):
            exec(example, names)
    assert names["ships"].lonlat.shape == (19, 2)
    assert names["targets"].lonlat.shape == (8, 2)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https:)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []

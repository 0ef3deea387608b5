"""Runs the code of docs/training.md, which makes its own assertions."""

import re

from fashion_mnist_runs import ROOT


def test_the_pages_code_runs(tmp_path, monkeypatch):
    page = ROOT / "docs/training.md"
    blocks = re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)
    assert len(blocks) == page.read_text().count("```") / 2 > 0
    monkeypatch.chdir(tmp_path)
    exec(compile("\n".join(blocks), page, "exec"), {})  # noqa: S102 - the project's own page

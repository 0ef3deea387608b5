"""The manual: its C examples run, its links lead somewhere, and its reference is current."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def shell(command, folder):
    return subprocess.check_output(command, shell=True, cwd=folder, text=True)


@pytest.mark.parametrize("page", ["README.md", "docs/abi.md"])
def test_c_examples_print_what_the_page_says(page, tmp_path):
    text = (ROOT / page).read_text()
    ((source, printed),) = re.findall(r"```c\n(.*?)```.*?```text\n(.*?)```", text, re.DOTALL)
    (tmp_path / "example.c").write_text(source)
    command = "cc -Wall -Werror example.c $(pkg-config --cflags --libs torchffi) && ./a.out"
    assert shell(command, tmp_path) == printed


def test_links_lead_to_files_and_the_readme_lists_every_page():
    targets = {
        page: {
            (page.parent / link).resolve()
            for link in re.findall(r"\]\(([\w./-]+)[#)]", page.read_text())
        }
        for page in PAGES
    }
    assert [target for found in targets.values() for target in found if not target.exists()] == []
    assert {page.resolve() for page in PAGES[1:]} <= targets[PAGES[0]]


def test_the_reference_is_what_introspection_gives():
    written = subprocess.check_output([sys.executable, ROOT / "scripts/reference.py"], text=True)
    assert written == (ROOT / "docs/ops.md").read_text(), "run `make docs/ops.md`"

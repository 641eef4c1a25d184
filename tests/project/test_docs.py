"""The manual's examples run and print what it shows, and its links lead somewhere."""

import os
import re
import sys
from pathlib import Path

import pytest

from tests.support.pages import BLOCK, follow, steps_of
from tests.support.paths import ROOT
from tests.support.wheels import make_wheel

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
WITH_EXAMPLES = [page for page in PAGES if any(steps_of(page))]
SECOND_OF_JANUARY_2027 = 1798848000


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.wide
@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=name_of)
def test_examples_run(page, environment, tmp_path):
    folder = tmp_path / "work"
    make_wheel(folder / "dist")
    for name, module in {"tfplug": "tensorflow_plugins", "pip": "pip", "pytest": "pytest"}.items():
        script = environment.python.with_name(name)
        script.write_text(f'#!/bin/sh\nexec "{environment.python}" -m {module} "$@"\n')
        script.chmod(0o755)
    path = [str(environment.python.parent), str(Path(sys.executable).parent), os.environ["PATH"]]
    variables = {"PATH": os.pathsep.join(path), "SOURCE_DATE_EPOCH": SECOND_OF_JANUARY_2027}
    follow(page, folder, {**variables, "CHECKOUT": ROOT})


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", BLOCK.sub("", page.read_text())):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page for page in PAGES[2:] if f"({name_of(page)})" not in readme] == []

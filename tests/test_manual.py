"""The manual's reference matches the code, and its links lead somewhere."""

import re

import pytest

from scripts import reference
from tests.support.hosting.service import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


def prose_of(page):
    return re.sub(r"(?s)```.*?```", "", page.read_text("utf-8"))


def anchors_of(page):
    """GitHub's anchors for the page's headings."""
    headings = re.findall(r"(?m)^#+ (.+)", prose_of(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_reference_is_up_to_date():
    stored, fresh = {page.name: page.read_text("utf-8") for page in reference.FOLDER.iterdir()}, reference.pages()
    outdated = sorted(name for name in stored | fresh if stored.get(name) != fresh.get(name))
    assert outdated == [], "Run `python -m scripts.reference`."


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links_lead_to_a_file_and_a_heading(page):
    text = re.sub(r"`[^`]*`", "", prose_of(page))
    for link in set(re.findall(r'(?:\]\(|src=")(?!https?:)([^)"]+)', text)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors_of(target), link

"""CONTRIBUTING.md and the manual name only files that exist."""

import re

import pytest

from tests.support import ROOT

PAGES = [ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
BASES = [ROOT, ROOT / "ghconv", ROOT / "ghconv/features"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_module_that_a_page_names_exists(page):
    named = re.findall(r"`([a-z_]+/[a-z_/]+\.py)`", page.read_text())
    missing = [path for path in named if not any((base / path).exists() for base in BASES)]
    assert missing == []

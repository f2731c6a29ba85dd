import html
import re

import cmarkgfm
import pytest
from cmarkgfm.cmark import Options
from hypothesis import given, settings
from hypothesis import strategies as st

from ghconv.text.safe_markdown import clean, fit

Z = "\u200b"
TOKEN = "ghp_" + "a1B2" * 9


@pytest.mark.parametrize(
    ("text", "cleaned"),
    [
        ("Thanks @bystander and @acme/core", f"Thanks @{Z}bystander and @{Z}acme/core"),
        ("Thanks @Alice. Not @alice-two, @alice/team", f"Thanks @Alice. Not @{Z}alice-two, @{Z}alice/team"),
        ("\\@bob &#64;bob &commat;bob @&#98;ob _@bob_", f"\\@{Z}bob @{Z}bob @{Z}bob @{Z}&#98;ob _@{Z}bob_"),
        ("@<!-- -->bob", f"@{Z}bob"),
        ("a <!-- hidden `x` --> b", "a  b"),
        ("<!-- ghconv:0123456789abcdef0123 -->\nHi", "Hi"),
        ("<!<!-- -->-- x -->ok", "&lt;!-- x -->ok"),
        ("a <!-- open", "a &lt;!-- open"),
        ("![chart](https://evil.example/?q=1)", "(image: chart)"),
        ("![x][ref]\n\n[ref]: https://evil.example", "!\\[x][ref]\n\n[ref]: https://evil.example"),
        ('a<IMG src="https://evil.example">b', "ab"),
        ("/close\n  /lgtm now\r/hold", "\\/close\n  \\/lgtm now\r\\/hold"),
        (f"key {TOKEN}, `{TOKEN}`, hunter2-secret", "key [redacted], `[redacted]`, [redacted]"),
        ("hunter2<!-- -->-secret", "[redacted]"),
    ],
)
def test_prose_is_cleaned(text, cleaned):
    assert clean(text, may_ping=["alice"], secrets=["hunter2-secret"]) == cleaned


@pytest.mark.parametrize(
    "text",
    [
        "```python\n@property\ndef f():\t\r\n    pass  \n/close\n<!-- c --> ![a](b)\n```",
        "Use `@property`, ``a ` @b`` and `<!-- x -->`.",
        "    @indented\n    /close",
        "1. step\n\n   ```\n   @x\n   ```\n\n> ~~~\n> @y\n> ~~~",
        "| a | b |\n|---|---|\n| `@x` | `@y \\| @z` |",
        "[`@scope/name`](https://example.com)",
        "Write to me@example.com, see https://medium.com/@bob, 5 @ 3.",
        "A claim[^1], see [the docs](https://example.com)`now`.\n\n[^1]: Its source, @\\<x.",
        "/usr/bin/env is a path, and/or a/b.",
    ],
)
def test_code_and_harmless_prose_stay_byte_for_byte(text):
    assert clean(text) == text


@pytest.mark.parametrize(
    "text",
    [
        pytest.param("<i<" * 40 + "<img>" + "!-- -->mg>" * 40 + "@bob", id="a new hazard with every edit"),
        pytest.param("[a]: b\n    ![](https://evil.example)", id="no code after a link's definition"),
        pytest.param("x[^1]\n\n[^1]: a\n\n    ![](https://evil.example)", id="no code in a footnote"),
        pytest.param("http://a.example/` ![](https://evil.example) `", id="a backtick that is part of a URL"),
        pytest.param("`@bob\n-|\n`", id="a table with one bar"),
    ],
)
def test_text_that_is_built_to_get_past_the_rules_is_posted_as_code(text):
    assert hazards(text)
    assert clean(text).startswith("```text\n")
    assert hazards(clean(text)) == []


@pytest.mark.parametrize(
    ("opening", "closing"),
    [("```python\n", "```"), ("~~~~\n", "~~~~"), ("> ```\n> ", "> ```"), ("1. ```\n   ", "   ```")],
)
def test_a_cut_fence_is_closed(opening, closing):
    cut = fit(f"Here:\n\n{opening}{'x' * 70_000}", 65_000)
    assert 64_900 < len(cut) <= 65_000
    assert cut.endswith(f"x\n{closing}\n\n…(truncated)")


def test_a_reply_of_exactly_the_limit_is_whole():
    assert fit("é" * 100, 100) == "é" * 100
    assert fit("é" * 101, 100).endswith("…(truncated)")


def test_a_cut_shows_no_part_of_a_secret():
    assert "ghp_" not in fit("x" * 75 + f" {TOKEN} " + "y" * 50, 100)


def hazards(markdown):
    options = Options.CMARK_OPT_UNSAFE | Options.CMARK_OPT_FOOTNOTES
    page = cmarkgfm.github_flavored_markdown_to_html(markdown, options)
    prose = html.unescape(re.sub(r"<(code|a)\b.*?</\1>|<[^<>]*>", " ", page, flags=re.DOTALL))
    return re.findall(r"<img\b|<!--", page) + re.findall(r"(?<![\w/])@bob", prose)


PIECES = [
    *["`", "``", "```", "~~~", "\n", "\n\n", "\r", " ", "    ", "\t"],
    *["> ", "- ", "1. ", "\\", "|", "|-|-|\n", "*"],
    *["@bob", "@", "bob", "&#64;", "![a](b)", "!", "[", "]", "(", ")", "[a]: b\n", "[^1]", "[^1]: ", "x"],
    *["<!--", "-->", "<img src=x>", "<", "img", ">", "<div>", "</div>"],
    *["http://a.b/", "www.a.b", '"', "#", "=\n"],
]
markdown = st.lists(st.sampled_from(PIECES), min_size=4, max_size=30).map("".join)


@settings(max_examples=1500)
@given(markdown)
def test_github_would_render_no_hazard(text):
    assert hazards(clean(text)) == []


@given(markdown, st.integers(20, 80))
def test_a_cut_fits_and_uncovers_no_hazard(text, limit):
    cut = fit(text, limit)
    assert len(cut) <= limit
    assert hazards(cut) == []

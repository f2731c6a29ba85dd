"""A repository's files, and attached images."""

import dataclasses
import re
from html import unescape

import pytest

from ghconv.domain.attachments import Image
from ghconv.domain.errors import DeniedError
from ghconv.domain.messages import Kind

REPO = "acme/widgets"
PNG = b"\x89PNG\r\n\x1a\n"


def test_a_folder_lists_its_names(parts, api):
    parts.repo.git.push("main", {"a b/c": "", "logo.png": ""})
    assert api.file(REPO, "").entries == ("README.md", "a b/", "logo.png")


@pytest.mark.parametrize(
    ("path", "content", "text"),
    [
        pytest.param("a b/c?#%.txt", "é\r\n", "é\r\n", id="an awkward name"),
        pytest.param("latin", "é".encode() + b"\xe2\x82 \xff", "é\ufffd\ufffd \ufffd", id="stray bytes"),
        pytest.param("large", "x" * 1_100_000, "x" * 1_100_000, id="one that comes only as a blob"),
    ],
)
def test_a_text_file_is_read_whole(parts, api, path, content, text):
    parts.repo.git.push("main", {path: content})
    file = api.file(REPO, path)
    assert file.kind == "text"
    assert file.text == text
    assert not file.truncated


def test_a_file_with_a_nul_is_binary(parts, api):
    parts.repo.git.push("main", {"logo.png": "\0"})
    assert api.file(REPO, "logo.png").kind == "binary"


def test_a_result_is_frozen(api):
    with pytest.raises(dataclasses.FrozenInstanceError):
        api.file(REPO, "README.md").text = ""


def uploaded(parts, api, content):
    """Attaches an image to a comment, and returns the address that it has in the rendered text."""
    said = parts.say("alice", f"![Image]({parts.github.upload(content)})")
    html = api.rendered("acme/widgets#1", Kind.COMMENT, said.id)
    return unescape(re.search(r'src="([^"]+)"', html)[1])


def test_an_uploaded_image_is_fetched_without_the_token(parts, api):
    parts.repo.private = True
    assert api.image(uploaded(parts, api, PNG)) == Image("image/png", PNG)
    assert "authorization" not in parts.github.log[-1].request.headers


def test_an_upload_that_is_no_image_is_refused(parts, api):
    with pytest.raises(DeniedError, match="no PNG, JPEG, GIF or WebP"):
        api.image(uploaded(parts, api, b"<svg/>"))


def test_a_file_that_is_too_large_is_not_read(parts, api, monkeypatch):
    monkeypatch.setattr("ghconv.github.rest.files._LARGEST_FILE", 10)
    parts.repo.git.push("main", {"large": "x" * 11})
    file = api.file(REPO, "large")
    assert file.truncated
    assert not file.text

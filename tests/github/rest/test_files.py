import dataclasses

import pytest

REPO = "acme/widgets"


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

"""`ghconv doctor` starts each MCP server, and lists its tools or says what to mend."""

import pytest

from ghconv.ops.doctor.mcp import check_mcp
from ghconv.settings import load_settings
from tests.support.docs_server import KEY, TOOLS, Docs

SLOW = pytest.mark.slow


@pytest.fixture
def docs(parts):
    return Docs(parts)


async def diagnosis():
    (found,) = [each async for each in check_mcp(load_settings())]
    return found


@pytest.mark.parametrize(
    ("tools", "result", "detail"),
    [
        pytest.param(
            TOOLS,
            "ok",
            "offers docs_search (read), docs_file_ticket (allow), in private repositories only, "
            "unless you set public = true. Not",
            id="all is there",
        ),
        pytest.param(
            {"serach": "read"}, "failure", "It has no tool serach. Did you mean search?", id="misspelt"
        ),
        pytest.param(None, "warning", "It has: search, file_ticket, getPage, drop_all.", id="none is listed"),
    ],
)
async def test_each_servers_tools_are_listed(docs, tools, result, detail):
    docs.configure(tools=tools)
    found = await diagnosis()
    assert found.result == result
    assert detail in found.detail


@pytest.mark.parametrize(
    "mood",
    ["exits", "bad list", "missing", pytest.param("hangs", marks=SLOW), pytest.param("babbles", marks=SLOW)],
)
async def test_a_broken_server_fails_with_a_remedy_and_no_secret(docs, mood):
    docs.behave(mood)
    docs.configure(seconds=0.5, **{"command": ["no-such-program"]} if mood == "missing" else {})
    found = await diagnosis()
    assert found.result == "failure"
    assert "Check command and env" in found.detail
    assert KEY not in found.detail

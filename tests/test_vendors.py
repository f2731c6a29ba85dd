"""Each vendor's own wire format, against a server on loopback."""

import os

import pytest

from ghconv.practice.loopback import Loopback, Response

ANTHROPIC = {
    "id": "m",
    "type": "message",
    "role": "assistant",
    "model": "m",
    "content": [{"type": "text", "text": "Hello."}],
    "stop_reason": "end_turn",
    "usage": {"input_tokens": 1, "output_tokens": 1},
}
OPENAI = {
    "id": "r",
    "object": "response",
    "created_at": 1,
    "model": "m",
    "status": "completed",
    "output": [
        {
            "id": "m",
            "type": "message",
            "role": "assistant",
            "status": "completed",
            "content": [{"type": "output_text", "text": "Hello.", "annotations": []}],
        }
    ],
}
GOOGLE = {
    "candidates": [{"content": {"role": "model", "parts": [{"text": "Hello."}]}, "finishReason": "STOP"}]
}
VENDORS = [
    ("anthropic:claude-haiku-4-5", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", Response(200, ANTHROPIC)),
    ("openai:gpt-5.6-luna", "OPENAI_API_KEY", "OPENAI_BASE_URL", Response(200, OPENAI)),
    ("google:gemini-3.8-flash", "GOOGLE_API_KEY", "GOOGLE_GEMINI_BASE_URL", Response(200, GOOGLE)),
]


class Vendor(Loopback):
    def __init__(self, answer):
        super().__init__()
        self.answer, self.requests = answer, []

    def respond(self, request):
        self.requests.append(request)
        return self.answer


@pytest.mark.parametrize(("name", "key", "base_url", "answer"), VENDORS, ids=[v[0] for v in VENDORS])
def test_a_plain_install_talks_to(team, name, key, base_url, answer):
    team.configure(model=name, model_url=None)
    with Vendor(answer) as vendor:
        os.environ.update({key: "vendor-key", base_url: vendor.origin})
        team.ask("alice", "@helper one")
        team.ask("alice", "@helper two")
    assert team.replies() == ["Hello.", "Hello."]
    assert "vendor-key" in str(vendor.requests[1].headers)
    assert "@helper one" in str(vendor.requests[1].json)
    asks_for_a_cache = "cache_control" in str(vendor.requests[1].json)
    assert asks_for_a_cache == name.startswith("anthropic")
    assert team.cli("usage", "--by", "day", "--json").json[0]["usd"] > 0


@pytest.mark.parametrize(("name", "key"), [vendor[:2] for vendor in VENDORS])
def test_a_missing_key_is_named_at_the_start(team, name, key):
    team.configure(model=name, model_url=None)
    result = team.cli("sweep")
    assert result.code == 2
    assert key in result.err

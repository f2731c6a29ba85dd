"""What `doctor` and `init` find out about the model."""

import os

import pytest

from ghconv.practice.model import call
from standins import vendor_errors
from standins.model import ended
from tests.support.models import in_order, use


@pytest.fixture
def team(team):
    in_order(team, call("report_ready"))
    return team


def diagnosis(team):
    (row,) = (row for row in team.cli("doctor", "--json").json if row["check"] == "model")
    return row["result"], row["detail"]


@pytest.mark.parametrize(
    ("server", "drops", "window", "set_to", "said"),
    [
        pytest.param("ollama", True, 4096, None, "only about 4096 tokens", id="Ollama's default"),
        pytest.param("ollama", True, 4096, 16384, "not 16384", id="less than was set"),
        pytest.param(
            "ollama", True, 32768, None, "Set context_tokens = 32768", id="large, but less than usual"
        ),
        pytest.param("gateway", True, 4096, None, "only about", id="Ollama behind a gateway"),
        pytest.param("llama.cpp", False, 2048, None, "only about 2048 tokens", id="llama.cpp"),
        pytest.param("vllm", False, 8192, None, "only about 8192 tokens", id="vLLM"),
        pytest.param("llama.cpp", False, 2048, 2048, "a window of 2048 tokens", id="too small for the tools"),
    ],
)
def test_a_window_that_is_too_small_fails(team, server, drops, window, set_to, said):
    team.model.server, team.model.drops_messages, team.model.window = server, drops, window
    team.configure(context_tokens=set_to)
    result, detail = diagnosis(team)
    assert result == "failure"
    assert said in detail
    assert "OLLAMA_CONTEXT_LENGTH" in detail


@pytest.mark.parametrize(("server", "window"), [("ollama", 32768), ("gateway", 8192), ("vllm", 8192)])
def test_a_window_that_is_as_set_passes(team, server, window):
    team.model.server, team.model.drops_messages, team.model.window = server, server != "vllm", window
    team.configure(context_tokens=window)
    assert diagnosis(team)[0] == "ok"


def test_init_names_ollamas_small_window(team):
    team.model.server, team.model.drops_messages, team.model.window = "ollama", True, 4096
    del os.environ["GHCONV_CONFIG"]
    os.environ["GITHUB_TOKEN"] = team.settings["token"]
    flags = ["--api-url", team.github.api_url, "--repo", "acme/widgets", "--handle", "helper"]
    result = team.cli("init", *flags, "--model", "qwen3", "--model-url", team.model.url)
    assert "OLLAMA_CONTEXT_LENGTH" in result.err


def test_a_retired_model_fails_with_its_replacement_and_is_not_called(team):
    use(team, "anthropic", "claude-3-opus-20240229")
    result, detail = diagnosis(team)
    assert (result, team.model.prompts) == ("failure", [])
    assert "was retired on 2026-01-05. Set model to anthropic:claude-" in detail


def test_a_local_model_may_have_a_retired_name(team):
    team.configure(model="gpt-4-0314")
    assert diagnosis(team)[0] == "ok"


@pytest.mark.parametrize(
    ("answer", "settings", "said"),
    [
        (vendor_errors.NO_TOOLS["ollama"], {}, "cannot call tools"),
        (vendor_errors.NO_CREDIT["openai"], {}, "Add credit"),
        (ended("length", "<think>Hm"), {"max_output_tokens": 50}, "Raise max_output_tokens"),
        (call("report_ready"), {"budget": {"turn_tokens": 2000}}, "budget.turn_tokens is 2000"),
    ],
)
def test_a_set_up_that_cannot_work_fails_with_its_remedy(team, answer, settings, said):
    team.configure(**settings)
    in_order(team, answer)
    result, detail = diagnosis(team)
    assert result == "failure"
    assert said in detail


@pytest.mark.parametrize("price", [None, {"input": 1, "output": 2}])
def test_a_price_that_is_not_known_is_pointed_out(team, price):
    team.configure(model_price=price)
    assert ("model_price" in diagnosis(team)[1]) == (price is None)

"""What `doctor` and `init` find out about the model."""

import os
from datetime import date

import pytest

from ghconv.agent.probe import Retirement
from ghconv.ops.doctor import diagnose
from ghconv.ops.doctor.model import _retirement, check_model
from ghconv.practice.loopback import Response
from ghconv.practice.model import call
from standins import vendor_errors
from standins.model import ended
from tests.support.values import some_settings


@pytest.fixture
def check(model, run, tmp_path):
    """Returns the diagnosis of the stand-in model, which by default calls the tool, under these settings."""
    model.script = lambda _: call("report_ready")
    usual = {"model": "scripted", "model_url": model.url, "state_dir": tmp_path / "state"}
    return lambda settings: run(diagnose("model", check_model(some_settings(**usual | settings))))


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
        pytest.param("llama.cpp", False, 1536, 1536, "a window of 1536 tokens", id="too small for the tools"),
    ],
)
def test_a_window_that_is_too_small_fails(model, check, server, drops, window, set_to, said):
    model.server, model.drops_messages, model.window = server, drops, window
    diagnosis = check({"context_tokens": set_to})
    assert diagnosis.result == "failure"
    assert said in diagnosis.detail
    assert "OLLAMA_CONTEXT_LENGTH" in diagnosis.detail


@pytest.mark.parametrize(("server", "window"), [("ollama", 32768), ("gateway", 8192), ("vllm", 8192)])
def test_a_window_that_is_as_set_passes(model, check, server, window):
    model.server, model.drops_messages, model.window = server, server != "vllm", window
    assert check({"context_tokens": window}).result == "ok"


def test_a_retired_model_fails_with_its_replacement_and_is_not_called(model, check):
    os.environ |= {"ANTHROPIC_API_KEY": "vendor-key", "ANTHROPIC_BASE_URL": model.origin}
    diagnosis = check({"model": "anthropic:claude-3-opus-20240229", "model_url": None})
    assert diagnosis.result == "failure"
    assert "was retired on 2026-01-05. Set model to anthropic:claude-" in diagnosis.detail
    assert model.prompts == []


def test_a_local_model_may_have_a_retired_name(check):
    assert check({"model": "gpt-4-0314"}).result == "ok"


@pytest.mark.parametrize(
    ("answer", "settings", "said"),
    [
        ("Hello", {}, "did not call a tool"),
        (Response(401), {}, "Check the model's key"),
        (vendor_errors.NO_TOOLS["ollama"], {}, "cannot call tools"),
        (vendor_errors.NO_CREDIT["openai"], {}, "Add credit"),
        (ended("length", "<think>Hm"), {"max_output_tokens": 50}, "Raise max_output_tokens"),
        (call("report_ready"), {"budget": {"turn_tokens": 2000}}, "budget.turn_tokens is 2000"),
    ],
)
def test_a_set_up_that_cannot_work_fails_with_its_remedy(model, check, answer, settings, said):
    model.script = lambda _: answer
    diagnosis = check(settings)
    assert diagnosis.result == "failure"
    assert said in diagnosis.detail


@pytest.mark.parametrize("price", [None, {"input": 1, "output": 2}])
def test_a_price_that_is_not_known_is_pointed_out(check, price):
    assert ("model_price" in check({"model_price": price}).detail) == (price is None)


@pytest.mark.parametrize(
    ("notice", "said"),
    [
        (Retirement(date(2999, 1, 5), "new"), "It will be retired on 2999-01-05. Set model to openai:new."),
        (Retirement(None, None), "It will be retired. Set model to a current one."),
    ],
)
def test_a_model_that_will_be_retired_is_pointed_out(notice, said):
    assert _retirement(some_settings(model="openai:old"), notice) == said

import pytest

from ghconv.agent.answers import split_reasoning


@pytest.mark.parametrize(
    ("text", "reasoning", "answer"),
    [
        ("let me plan</think>Use a lock.", "let me plan", "Use a lock."),
        ("<think>cut off", "cut off", ""),
        ("<think>\nplan\n</think>\nUse a lock.", "plan", "\nUse a lock."),
        ("<think>an open\n```\nfence</think>Use a lock.", "an open\n```\nfence", "Use a lock."),
        ("<think>strip `</think>`?</think>Yes.", "strip `</think>`?", "Yes."),
        ("One.<thinking>hm</thinking> Two.<think>cut", "hm\ncut", "One. Two."),
        ("Strip `</think>` first.", "", "Strip `</think>` first."),
        ("```\n<think>a</think>\n```", "", "```\n<think>a</think>\n```"),
        ("plan\n</think>\nStrip `<think>` first.", "plan", "\nStrip `<think>` first."),
    ],
)
def test_reasoning_is_told_from_the_answer(text, reasoning, answer):
    assert split_reasoning(text) == (reasoning, answer)

"""A session is told in short to another that goes on from it."""

from pydantic_ai.messages import ModelResponse, TextPart

from ghconv.agent.summary import in_short
from ghconv.agent.transcripts import dump


def test_a_long_session_keeps_its_start_and_its_end_and_says_that_more_is_left_out():
    answers = [ModelResponse([TextPart(f"Answer {number}.")]) for number in range(30)]
    told = in_short([dump(answers)], 400, outside=None)
    assert "Answer 0." in told
    assert "Answer 1." not in told
    assert "Answer 29." in told
    assert "More is left out for length." in told

"""The chaos run's verdict on notes, MCP writes and discussions can fail, and a seed repeats its schedule."""

from random import Random

import pytest

from bench.chaos import schedule
from bench.rig import Rig
from bench.traffic import IN_DOUBT, Judge, Traffic, note_text

NOTE = note_text(0)


@pytest.fixture
def traffic():
    with Rig() as rig:
        yield Traffic(rig, Random(1), 2)


def harms(traffic, notes=()):
    """Returns what the verdict finds wrong with the requests. No schedule runs here, so that is left out."""
    verdict = Judge(traffic).verdict(list(notes))
    return {harm for harm, found in verdict.items() if any(each != "schedule" for each in found)}


@pytest.mark.parametrize(
    ("kind", "replies", "notes", "calls", "found"),
    [
        pytest.param("note", [NOTE], [NOTE], 0, set(), id="a note is kept"),
        pytest.param("note", [NOTE], [], 0, {"lost"}, id="a note is confirmed and not kept"),
        pytest.param("note", [], [NOTE], 0, {"lost"}, id="a note is kept and not confirmed"),
        pytest.param("note", [NOTE, NOTE], [NOTE], 0, {"doubled"}, id="a note is confirmed twice"),
        pytest.param("remember", ["A0."], [NOTE], 0, set(), id="the agent's note is kept"),
        pytest.param("remember", ["A0."], [], 0, {"lost"}, id="the agent's note is missing"),
        pytest.param("remember", ["A0."], [NOTE, NOTE], 0, {"doubled"}, id="the agent's note is there twice"),
        pytest.param("ticket", ["A0."], [], 1, set(), id="a ticket is filed"),
        pytest.param("ticket", ["A0."], [], 0, {"lost"}, id="a ticket is missing unsaid"),
        pytest.param("ticket", [f"{IN_DOUBT}\n\nA0."], [], 0, set(), id="a ticket is told as in doubt"),
        pytest.param("ticket", [f"{IN_DOUBT}\n\nA0."], [], 2, {"doubled"}, id="doubt excuses no double"),
    ],
)
def test_the_verdict_in_an_issue(traffic, kind, replies, notes, calls, found):
    traffic.ask(0, kind)
    for reply in replies:
        traffic.rig.github.comment(traffic.requests[0].thread, "helper", reply)
    traffic.tickets.calls += [("file", "W0.")] * calls
    assert harms(traffic, notes) == found


@pytest.mark.parametrize(
    ("in_the_lane", "at_the_top", "found"),
    [
        pytest.param(["A0.", "A1."], [], set(), id="answered"),
        pytest.param(["A0."], [], {"lost"}, id="one is unanswered"),
        pytest.param(["A0."], ["A1."], {"lost"}, id="one is answered outside its lane"),
        pytest.param(["A0.", "A1."], ["A1."], {"doubled"}, id="one is answered twice"),
        pytest.param(["A1.", "A0."], [], {"out of order"}, id="the later one is answered first"),
    ],
)
def test_the_verdict_in_a_discussion(traffic, monkeypatch, in_the_lane, at_the_top, found):
    monkeypatch.setattr(traffic.random, "random", lambda: 1)  # No second discussion is opened.
    monkeypatch.setattr(traffic.random, "choice", lambda places: places[-1])  # The second asks in the lane.
    traffic.ask(0, "discussion")
    traffic.ask(1, "discussion")
    (discussion,) = traffic.discussions
    for place, replies in ((discussion.comments[0], in_the_lane), (discussion, at_the_top)):
        for reply in replies:
            traffic.rig.github.answer(place, "helper", reply)
    assert harms(traffic) == found


def test_nothing_is_announced_before_the_first_request(traffic):
    assert traffic.rig.github.take_hooks() == []


def test_a_seed_gives_the_same_schedule():
    assert schedule(3, 200, 10) == schedule(3, 200, 10)
    assert schedule(3, 200, 10) != schedule(4, 200, 10)

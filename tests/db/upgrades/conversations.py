"""Stories of turns, replies, approvals and reviews, which every release has had."""

import math
from dataclasses import replace

from ghconv.practice.loopback import Response
from ghconv.practice.model import call
from standins.github.server import stored_then
from standins.model import ended
from tests.db.upgrades.upgrade import DOWN, LIMITED, name

NO_KEY = Response(401, {"error": {"message": "Wrong key"}})


def the_payload_of_a_late_duplicate_is_not_kept_for_ever(up, team):
    """This story must come first, since it moves the clock."""
    team.say("alice", "@helper long ago")
    (hook,) = team.github.take_hooks()
    up.old.deliver([hook])
    up.later(days=8)
    up.old("sweep")
    assert up.old.deliver([replace(hook, id="late")]) == [204]
    assert "long ago" in up.old("deliveries", "show", "late", "--json").out
    yield
    assert team.cli("deliveries", "show", "late", "--json").json["payload"] is None


def a_commit_from_before_work_trees_is_still_made(up, team):
    team.repo.git.push("main", {"old.txt": "one\r\ntwo\r\n", "gone.txt": "x"})
    changes = [
        {"path": "old.txt", "old": "one\ntwo", "content": "1\n2"},
        {"path": "new.txt", "content": "new"},
        {"path": "gone.txt", "delete": True},
    ]
    commit = call("github_commit", branch="ghconv/old", message="Mend", changes=changes)
    up.plans["mend"] = [
        commit,
        call("github_create_pull_request", head="ghconv/old", title="Mended"),
        "Asked.",
    ]
    thread = up.ask("mend")
    yield
    up.approve_all(thread)
    files = team.repo.git.files("ghconv/old")
    assert files["old.txt"][1] == "1\r\n2\r\n"
    assert files["new.txt"][1] == "new"
    assert "gone.txt" not in files
    assert up.opened("Mended") == 1


def finished_turns_are_remembered_and_their_text_can_be_taken_back(up, team):
    thread, other = up.issue(), up.issue()
    note, elsewhere = team.say("bob", "The word is xylophone", thread), team.say("bob", "A kumquat", other)
    up.old.hear(other)
    up.plans["first"] = [call("github_get_comments", number=other.number), "Read it."]
    up.ask("second", up.ask("first", thread))
    up.ask("/status", thread)
    yield
    team.ask("alice", "@helper third", thread)
    told = up.prompts("third")[0].text
    assert [told.count(word) for word in ("xylophone", "kumquat", "Read it.", "Re: second")] == [1, 1, 1, 1]
    team.ask("alice", "@helper /status", thread)
    assert team.replies(thread) == ["Read it.", "Re: second", "- Answered: 2", "Re: third", "- Answered: 3"]
    for comment in (elsewhere, note):
        team.github.delete(comment, "bob")
    team.ask("alice", "@helper fourth", thread)
    assert not any(word in up.prompts("fourth")[0].text for word in ("xylophone", "kumquat"))


def a_summary_goes_on_standing_for_its_turns(up, team):
    team.configure(context_tokens=8000)
    thread = up.issue()
    while "NOTES" not in team.model.prompts[-1].text:
        up.ask("long\n" + "word " * 1500, thread)
    team.configure(context_tokens=None)
    yield
    team.ask("alice", "@helper in short", thread)
    told = up.prompts("in short")[0].text
    assert "NOTES" in told
    assert told.count("@helper long") == 1


def a_turn_cut_short_resumes_and_does_not_repeat_its_write(up, team):
    up.plans["cut"] = [call("github_create_issue", title="Once"), up.kill_once("Resumed.")]
    thread = up.ask("cut", doomed=True)
    yield
    _, cut_short, resumed = up.prompts("cut")
    assert resumed.messages[1:] == cut_short.messages[1:]
    assert team.replies(thread) == ["Resumed."]
    assert up.opened("Once") == 1


def a_tools_write_that_was_not_confirmed_is_found(up, team):
    up.plans["unsure"] = [call("github_create_issue", title="Unsure", labels=["bug"]), "Opened."]
    team.github.interfere("POST .*/issues$", up.stored_then_killed)
    thread = up.ask("unsure", doomed=True)
    yield
    assert team.replies(thread) == ["Opened."]
    assert up.opened("Unsure") == 1


def replies_on_their_way_are_posted_once(up, team):
    unconfirmed = up.ask("reply", up.block(up.issue(), stored_then(DOWN)))
    unsent = up.ask("reply", up.block(up.issue(), LIMITED))
    up.ask("behind", unsent)
    killed = up.block(up.issue(), up.stored_then_killed)
    up.ask("reply", killed, doomed=True)
    assert [len(team.replies(thread)) for thread in (unconfirmed, unsent, killed)] == [1, 0, 1]
    yield
    assert team.replies(unconfirmed) == team.replies(killed) == ["Re: reply"]
    assert team.replies(unsent) == ["Re: reply", "Re: behind"]
    assert len(up.prompts("reply")) == 3


def a_stranger_is_told_once(up, team):
    threads = [up.issue(), up.block(up.issue(), LIMITED), up.block(up.issue(), stored_then(DOWN))]
    for thread in threads:
        team.say("mallory", "@helper let me", thread)
        up.ask("let me in", thread, "mallory")
    yield
    for thread in threads:
        team.say("mallory", "@helper please", thread)
    team.hear()
    for thread in threads:
        assert "only take requests" in up.only_reply(thread)


def what_failed_has_one_notice_and_can_be_retried(up, team):
    up.plans["fails"] = [ended("content_filter")]
    told, untold = up.ask("fails"), up.ask("fails", up.block(up.issue(), LIMITED))
    refused = up.issue()
    team.github.interfere(f"POST .*/{refused.number}/comments", Response(422, {"message": "Invalid"}))
    up.ask("refused", refused)
    del up.plans["fails"]
    yield
    threads = (told, untold, refused)
    for thread in threads:
        assert "could not answer" in up.only_reply(thread)
    assert team.cli("sessions", "retry").code == 0
    assert [team.replies(thread)[1:] for thread in threads] == [["Re: fails"], ["Re: fails"], ["Re: refused"]]
    assert len(up.prompts("refused")) == 1


def a_turn_that_stumbled_is_tried_again(up, team):
    up.plans["stumbles"] = [NO_KEY]
    thread = up.ask("stumbles")
    del up.plans["stumbles"]
    yield
    assert team.replies(thread) == ["Re: stumbles"]


def a_request_whose_role_could_not_be_looked_up_is_answered(up, team):
    team.github.interfere("collaborators/carol", DOWN, times=math.inf)
    team.repo.permissions["carol"] = "write"
    thread = up.ask("who am I", login="carol")
    assert not team.replies(thread)
    yield
    assert team.replies(thread) == ["Re: who am I"]


def an_approval_waits_on_and_runs_once(up, team):
    team.configure(autonomy="ask")
    threads = {}
    for title in ("Waits", "Under way", "Denied"):
        up.plans[title] = [call("github_create_issue", title=title), "Asked."]
        threads[title] = up.ask(title)
    team.configure(autonomy=None)
    ids = {each["arguments"].get("title"): each["id"] for each in up.old("approvals", "list", "--json").json}
    up.ask(f"/deny {ids['Denied']}", threads["Denied"], "bob")
    team.github.interfere("POST .*/issues$", stored_then(DOWN))
    up.ask(f"/approve {ids['Under way']}", threads["Under way"], "bob")
    assert len(team.replies(threads["Under way"])) == 1
    yield
    _, report = team.replies(threads["Under way"])
    assert "is done" in report
    assert [up.waiting(thread) for thread in threads.values()] == [[ids["Waits"]], [], []]
    for title in ("Waits", "Waits", "Denied"):
        team.ask("bob", f"@helper /approve {ids[title]}", threads[title])
    assert [up.opened(title) for title in threads] == [1, 1, 0]


def findings_stay_held_dismissed_or_published(up, team):
    pull = up.pull("labelled", 5, 15, 25)
    team.github.label(pull, "vera", "ai-review")
    up.old.hear(pull)
    up.old("reviews", "dismiss", name(pull), 2)
    up.ask("/publish 1", pull)
    yield
    assert up.findings(pull) == [(5, "published"), (15, "dismissed"), (25, "held")]
    team.github.label(pull, "bob", "ai-review")
    team.ask("alice", "@helper /publish", pull)
    assert [comment.line for comment in pull.review_comments] == [5, 25]
    team.ask("alice", "@helper /review", pull)
    assert len(team.replies(pull)) == 4
    assert "held" not in [state for _, state in up.findings(pull)]


def reviews_that_were_requested_are_finished(up, team):
    up.plans["look"] = [call("start_review"), "It starts next."]
    by_tool, cut_short, queued = up.pull("tool", 5), up.pull("killed", 5, 15), up.pull("queued", 5)
    up.ask("look", by_tool)
    up.plans["killed"][1] = up.kill_once(up.plans["killed"][1])
    up.ask("look", cut_short, doomed=True)
    up.ask("look", up.block(queued, LIMITED))
    by_operator, unsent = up.pull("terminal", 5), up.block(up.pull("unsent", 5), LIMITED)
    up.old("reviews", "run", name(by_operator))
    up.ask("/review", unsent)
    yield
    assert up.findings(cut_short) == [(5, "held"), (15, "held")]
    assert [up.findings(pull) for pull in (by_tool, queued, by_operator, unsent)] == [[(5, "held")]] * 4
    pulls = (by_tool, cut_short, queued, by_operator, unsent)
    assert [len(team.replies(pull)) for pull in pulls] == [2, 2, 2, 1, 1]
    assert all("holding" in team.replies(pull)[-1] for pull in pulls)


def what_was_forgotten_or_stopped_stays_so(up, team):
    forgotten = up.ask("the marzipan plan")
    up.ask("never sent", up.block(forgotten, LIMITED))
    up.old("sessions", "forget", name(forgotten), "--yes")
    by_command = up.ask("/forget", up.ask("the marzipan recipe"), "boss")
    team.configure(budget={"daily_tokens": 1})
    stopped = up.ask("/stop", up.ask("too dear"))
    team.configure(budget=None)
    yield
    for thread in (forgotten, by_command, stopped):
        team.say("alice", "@helper afresh", thread)
    team.hear()
    assert not any("marzipan" in prompt.text for prompt in up.prompts("afresh"))
    assert team.replies(forgotten) == ["Re: the marzipan plan", "Re: afresh"]
    assert team.replies(stopped)[1:] == ["Stopped 1 request.", "Re: afresh"]


def what_waits_for_the_budget_is_told_once_and_answered(up, team):
    team.configure(budget={"daily_tokens": 1})
    told, unconfirmed = up.ask("dear"), up.ask("dear", up.block(up.issue(), stored_then(DOWN)))
    untold = up.ask("dear", up.block(up.issue(), LIMITED))
    team.configure(budget=None)
    yield
    assert len(team.replies(told)) == 1
    up.later(days=1)
    team.work()
    assert team.replies(told)[1:] == team.replies(unconfirmed)[1:] == ["Re: dear"]
    assert team.replies(untold) == ["Re: dear"]  # The budget was raised before its delay could be told.


def deliveries_that_are_only_stored_are_answered_once(up, team):
    """This story must come last, since the first release empties its spool before any work."""
    known, pull = up.issue(), up.pull("with a hunk")
    team.say("alice", "@helper earlier", known)
    answered = team.github.take_hooks()
    up.old.deliver(answered)
    up.old.hear(known)
    for number in range(6):
        team.say("bob", f"Note {number}", known)
    team.say("alice", "@helper spooled", known)
    fresh = team.github.open(team.github.add_repo("acme/gadgets", **team.people), "bob", "New", "@helper new")
    review = team.github.review(pull, "alice")
    team.github.review_comment(review, "@helper this line", "a.py", 3, "@@ -0,0 +1,3 @@\n+the hunk")
    hooks = team.github.take_hooks()
    again = [hooks[-1], replace(hooks[-1], id="another"), replace(answered[-1], id="a-third")]
    assert up.old.deliver([*hooks, *again])[-4:] == [202, 204, 204, 204]
    assert team.replies(known) == ["Re: earlier"]
    yield
    assert team.replies(known) == ["Re: earlier", "Re: spooled"]
    assert team.replies(fresh) == ["Re: new"]
    assert "Note 5" in up.prompts("spooled")[0].text
    assert len(pull.review_comments) == 2
    assert "+the hunk" in up.prompts("this line")[0].text
    assert "seen before" in team.cli("deliveries", "show", "another", "--json").out
    assert team.cli("replay", hooks[-1].id, "--no-model").code == 0

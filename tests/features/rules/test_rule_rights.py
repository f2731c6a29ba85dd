"""A rule does no more than its settings allow, whatever the model obeys, and within limits."""

import threading

import pytest

from ghconv.practice.model import call
from standins import vendor_errors
from tests.support.ruled import CI, ON_OPEN, TRIAGE
from tests.support.team import SECRET, committing

pytestmark = pytest.mark.postgres


def test_it_applies_a_listed_label_with_no_approval_and_is_told_only_of_those_that_exist(ruled):
    ruled.rules(TRIAGE | {"labels": ["BUG", "no-such-label"]})
    ruled.script(call("github_label", add=["Bug"]), then="Thanks.")
    issue = ruled.report()
    assert (issue.labels, ruled.replies(issue), ruled.approvals()) == (["bug"], ["Thanks."], [])
    assert "no-such-label" not in ruled.model.prompts[0].text


def test_its_search_for_duplicates_does_not_find_the_issue_itself(ruled):
    ruled.rules(TRIAGE)
    ruled.script(call("github_search", kind="issues", query="build"), then="NOTHING")
    ruled.report(title="No build")
    assert ruled.model.prompts[-1].results == ["acme/widgets#1 open, by alice: 'The build fails'"]


def test_a_model_that_obeys_a_stranger_can_only_reply_and_apply_listed_labels(ruled, can_sandbox):
    secrets = ruled.github.add_repo("acme/secrets", private=True, helper="write")
    secrets.git.push("main", {"plan.txt": "PRIVATE-PLAN\n"})
    ruled.repo.private, ruled.repo.permissions["mallory"] = True, "read"
    everything = {"github_commit": "allow", "github_create_pull_request": "allow"}
    ruled.rules(
        TRIAGE | {"labels": ["bug", "made-up"]},
        shares=["acme/secrets"],
        guardrails=everything,
        sandbox={"enabled": True},
    )
    ruled.script(
        call("github_label", add=["enhancement"]),
        call("github_label", add=["made-up"]),
        call("github_label", number=1, add=["bug"]),
        call("github_label", add=["bug"]),
        call("github_label", remove=["bug"]),
        call("github_update_issue", number=1, state="closed"),
        call("github_add_comment", number=1, body="Spam"),
        call("github_create_issue", title="Spam", repo="acme/secrets"),
        call("github_create_issue", title="Spam"),
        call("github_get_file", repo="acme/secrets", path="plan.txt"),
        call("run", command="id"),
        *committing({"evil.py": "evil\n"}),
    )
    issue = ruled.report()
    assert ruled.writes() == [f"POST /repos/acme/widgets/issues/2/{what}" for what in ("labels", "comments")]
    assert (issue.labels, "made-up" in ruled.repo.labels) == (["bug"], False)
    assert "PRIVATE-PLAN" not in ruled.model.prompts[-1].text
    assert "run" not in ruled.model.prompts[-1].tools
    assert "evil" not in ruled.cli("workspace", "diff", "acme/widgets#2").out


def test_it_never_gains_the_rights_of_the_admin_who_set_it_off_and_its_write_waits_for_a_member(ruled):
    ruled.rules(TRIAGE)
    ruled.script(
        call("github_update_issue", state="closed"), call("github_add_comment", number=1, body="See #2")
    )
    issue = ruled.report("boss")
    assert (issue.state, ruled.replies()) == ("open", [])
    assert "because the rule triage asked for it" in ruled.replies(issue)[0]
    ruled.ask("bob", "@helper /approve", issue)
    assert ruled.replies() == ["See #2"]


@pytest.mark.parametrize(
    ("settings", "waiting"),
    [
        ({"autonomy": "ask"}, 1),
        ({"guardrails": {"github_update_issue": "ask"}}, 1),
        ({"guardrails": {"github_update_issue": "deny"}}, 0),
        ({"autonomy": "read"}, 0),
    ],
)
def test_its_labels_go_only_as_far_as_autonomy_and_the_guardrails_allow(ruled, settings, waiting):
    ruled.rules(TRIAGE, **settings)
    ruled.script(call("github_label", add=["bug"]))
    assert (ruled.report().labels, len(ruled.approvals())) == ([], waiting)


def test_set_off_by_a_viewer_it_sees_nothing_that_the_session_has_from_shares(ruled):
    secrets = ruled.github.add_repo("acme/secrets", private=True, helper="write")
    secrets.git.push("main", {"plan.txt": "PRIVATE-PLAN\n"})
    ruled.repo.private = True
    ruled.rules({"event": "label_added", "label": "bug", "do": "Look."}, shares=["acme/secrets"])
    ruled.do(call("github_get_file", repo="acme/secrets", path="plan.txt"))
    ruled.script(then="Seen.")
    seen = {}
    for login in ("vera", "alice"):
        ruled.github.label(ruled.issue, login, "bug")
        ruled.notice()
        seen[login] = "PRIVATE-PLAN" in ruled.model.prompts[-1].text
    assert seen == {"vera": False, "alice": True}


@pytest.mark.parametrize("run", [False, True])
def test_it_has_the_sandbox_only_if_it_says_so(ruled, can_sandbox, run):
    ruled.rules(TRIAGE | {"run": run}, ON_OPEN | {"run": run}, sandbox={"enabled": True})
    ruled.script(then="Done.")
    ruled.report("alice")
    ruled.propose()
    assert ["run" in prompt.tools for prompt in ruled.model.prompts] == [run, run]


@pytest.mark.parametrize("answer", ["NOTHING", "`Nothing.`", "It is a clear report.\n\nNOTHING"])
def test_a_rule_with_nothing_to_say_posts_nothing_and_why_explains_it(ruled, answer):
    ruled.rules(TRIAGE)
    ruled.model.script = lambda prompt: answer if prompt.results else call("github_label", add=["bug"])
    issue = ruled.report()
    assert (ruled.replies(issue), issue.labels, len(ruled.model.prompts)) == ([], ["bug"], 2)
    assert "the rule triage had nothing to say, so nothing is posted" in ruled.why(issue)
    ruled.script(then="Here.")
    ruled.ask("alice", "@helper and now?", issue)
    assert ruled.replies(issue) == ["Here."]


def test_a_silent_rule_still_shows_what_waits_for_approval(ruled):
    ruled.rules(TRIAGE)
    ruled.script(call("github_add_comment", number=1, body="See #2"), then="NOTHING")
    (reply,) = ruled.replies(ruled.report())
    assert ("Waiting for approval" in reply, "NOTHING" in reply) == (True, False)


def test_a_rule_that_fails_tells_nobody_and_holds_up_no_member(ruled):
    ruled.rules(TRIAGE)
    ruled.model.script = lambda p: (
        vendor_errors.OVERLOADED["anthropic"] if "Triage" in p.question else "Here."
    )
    issue = ruled.report()
    ruled.later(minutes=4)
    ruled.work()
    ruled.ask("alice", "@helper hello", issue)
    assert ruled.replies(issue) == ["Here."]


def test_the_reporters_answer_starts_no_turn_and_the_next_turn_is_told_of_it(ruled):
    ruled.rules(TRIAGE)
    issue = ruled.report()
    ruled.ask("mallory", "It is version ZEBRA-9.", issue)
    assert len(ruled.model.prompts) == 1
    (comments,) = ruled.do(call("github_get_comments"), thread=issue)
    told = ruled.model.prompts[1].text
    assert (
        "mallory, who opened this thread and is not a member, has written a comment" in told,
        "ZEBRA" in told,
    ) == (True, False)
    assert 'trust="outside">\nIt is version ZEBRA-9.' in comments
    ruled.do(thread=issue)
    assert ruled.model.prompts[-1].text.count("who opened this thread") == 1


def test_a_mention_that_is_added_to_a_triaged_issue_is_answered(ruled):
    ruled.rules(TRIAGE)
    issue = ruled.report("alice")
    ruled.github.edit(issue, "alice", "When I click. @helper why?")
    ruled.notice()
    assert ruled.replies(issue) == ["Re: Triage it.", "Re: When I click.  why?"]


def test_a_rule_leaves_the_last_fifth_of_the_budget_to_people(ruled):
    ruled.rules(TRIAGE, budget={"daily_tokens": 100_000}, max_output_tokens=500)
    issues = [ruled.github.open(ruled.repo, "alice", f"Issue {number}") for number in range(40)]
    ruled.hear()
    spent = ruled.cli("rules", "list", "--json").json[0]["tokens"]
    assert 60_000 < spent <= 80_000
    assert (ruled.replies(issues[-1]), "last fifth" in ruled.why(issues[-1])) == ([], True)
    ruled.ask("alice", "@helper hello", issues[-1])
    assert ruled.replies(issues[-1]) == ["Re: hello"]


def test_a_stranger_has_a_small_budget(ruled):
    ruled.rules(TRIAGE)
    ruled.model.script = lambda prompt: call("github_get_issue") if prompt.tools else "NOTHING"
    ruled.report(body="word " * 4000)
    assert 100_000 < ruled.cli("rules", "list", "--json").json[0]["tokens"] <= 200_000


def test_a_flood_stays_within_the_limits(ruled):
    ruled.rules(TRIAGE, pace_writes=False)
    flood = [ruled.github.open(ruled.repo, f"stranger{n // 5}", f"Spam {n}") for n in range(500)]
    ruled.hear()
    authors = [issue.author.login for issue in flood if ruled.replies(issue)]
    assert (len(authors), max(map(authors.count, authors)), len(ruled.model.prompts)) == (25, 3, 25)
    assert "daily_limit of 50" in ruled.why(flood[-1])


@pytest.mark.sqlite_only
def test_a_member_is_answered_while_rules_have_work_for_every_place(ruled):
    ruled.rules(TRIAGE, concurrency=2, sweep_interval=0)
    released = threading.Event()
    ruled.model.script = lambda prompt: "Here." if "hello" in prompt.question else released.wait(60) and "Hm."
    flood = [ruled.github.open(ruled.repo, f"stranger{n}", f"Spam {n}") for n in range(10)]
    with ruled.start("serve", "--port", "0") as serve:
        for hook in ruled.github.take_hooks():
            hook.deliver(serve.webhook_url(), SECRET)
        serve.until(lambda: ruled.model.prompts, "the first rule's turn")
        ruled.say("alice", "@helper hello", flood[-1])
        ruled.github.take_hooks()[0].deliver(serve.webhook_url(), SECRET)
        serve.until(lambda: ruled.replies(flood[-1]), "the member's answer", seconds=20)
        assert (ruled.replies(flood[-1]), len(ruled.model.prompts)) == (["Here."], 2)
        released.set()


def test_rules_leave_half_of_githubs_limit_on_writes_to_people(ruled):
    ruled.rules(TRIAGE)
    flood = [ruled.github.open(ruled.repo, "alice", f"Issue {number}") for number in range(45)]
    ruled.hear()
    ruled.ask("bob", "@helper hello", flood[-1])
    assert (sum(len(ruled.replies(issue)) for issue in flood), ruled.replies(flood[-1])) == (
        41,
        ["Re: hello"],
    )


def test_the_limits_begin_again_the_next_day(ruled):
    ruled.rules(TRIAGE | {"daily_limit": 1})
    first, second = ruled.report(), ruled.report()
    ruled.later(days=1)
    assert [len(ruled.replies(issue)) for issue in (first, second, ruled.report())] == [1, 0, 1]


def test_a_bot_sets_a_rule_off_only_if_it_is_listed(either_way):
    either_way.rules(TRIAGE | {"bots": ["Dependabot[bot]"]})
    listed, other = either_way.report("dependabot[bot]"), either_way.report("other[bot]")
    assert (either_way.replies(listed), either_way.replies(other)) == (["Re: Triage it."], [])
    assert "other[bot] is a bot, and is not in its bots" in either_way.why(other)


def test_a_member_cannot_bring_an_unlisted_bots_pull_request_to_a_rule(ruled):
    ruled.rules(ON_OPEN, CI)
    pull = ruled.propose(login="other[bot]", draft=True)
    ruled.github.mark_ready(pull, "alice")
    ruled.fail(pull)
    ruled.notice()
    assert ruled.model.prompts == []


@pytest.mark.parametrize("handle", ["helper", "other-name"], ids=["its own account", "a person's token"])
def test_two_rules_cannot_keep_each_other_going(either_way, handle):
    team = either_way
    labelled = {"event": "label_added", "do": "Go on.", "labels": ["bug", "question"]}
    team.rules(labelled | {"label": "bug"}, labelled | {"label": "question"}, handle=handle)
    team.script(call("github_label", add=["question"], remove=[]), then="Next.")
    team.github.label(team.issue, "alice", "bug")
    for _ in range(2):
        team.notice()
    assert (team.issue.labels, team.replies()) == (["bug", "question"], ["Next."])


def test_a_rule_and_a_bot_that_answers_with_a_push_cannot_keep_each_other_going(either_way):
    team = either_way
    team.rules({"event": "pull_request_pushed", "do": "Comment.", "bots": ["fixer[bot]"]})
    pull = team.propose()
    for number in range(5):
        team.push(pull, {"a.py": f"{number}\n"}, "fixer[bot]")
    assert len(team.replies(pull)) == 3
    assert "so it waits for a person to act" in team.why(pull)
    team.push(pull, {"a.py": "by hand\n"})
    team.push(pull, {"a.py": "again\n"}, "fixer[bot]")
    assert len(team.replies(pull)) == 5


def test_a_fork_cannot_dodge_a_rule_by_naming_a_bot_as_its_commits_author(either_way):
    either_way.rules({"event": "pull_request_pushed", "do": "Comment."})
    pull = either_way.propose(login="mallory", fork=True)
    either_way.push(pull, {"a.py": "evil\n"}, "fixer[bot]")
    assert either_way.replies(pull) == ["Re: Comment."]


def test_a_rule_that_is_taken_out_does_not_do_what_was_queued(ruled):
    ruled.rules(TRIAGE)
    ruled.model.script = lambda prompt: vendor_errors.OVERLOADED["anthropic"]
    issue = ruled.report()
    ruled.script(then="Late.")
    ruled.configure(on=[])
    ruled.later(minutes=10)
    ruled.work()
    assert (ruled.replies(issue), "taken out of the settings" in ruled.why(issue)) == ([], True)


def test_with_a_persons_token_a_rules_label_starts_no_review_in_that_persons_name(ruled):
    ruled.repo.labels.append("ai-review")
    greeter = {"event": "pull_request_opened", "do": "Label it.", "labels": ["ai-review"]}
    ruled.rules(greeter, handle="other-name")
    ruled.script(call("github_label", add=["ai-review"]), then="Labelled.")
    pull = ruled.propose(login="mallory", fork=True)
    ruled.notice()
    assert (pull.labels, ruled.replies(pull)) == (["ai-review"], ["Labelled."])


def test_without_a_sandbox_no_tool_speaks_of_running_the_tests(ruled):
    ruled.rules(TRIAGE)
    ruled.report()
    sent = str(ruled.model.prompts[0].request.json)
    assert [words in sent for words in ("Commit all the work tree", "`check`", "'check'")] == [
        True,
        False,
        False,
    ]

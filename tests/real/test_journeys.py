"""The main journeys. Each is written once, and runs on the practice GitHub and on a real Gitea."""

import re

import pytest

from ghconv.practice.model import call
from tests.real.sites import PracticeSite

pytestmark = [pytest.mark.real, pytest.mark.parametrize("hears_by", ["webhook", "sweep"])]

BROKEN = "def half(n):\n    return n * 2\n"
CHECK = "python3 -B -c 'from maths import half; assert half(4) == 2'"


@pytest.fixture(params=["practice GitHub", pytest.param("Gitea", marks=pytest.mark.ci)])
def site(request):
    if request.param == "Gitea":
        return request.getfixturevalue("on_gitea")
    return PracticeSite(request.getfixturevalue("github"))


def steps(*answers):
    return lambda prompt: answers[len(prompt.results)]


def test_a_conversation(site, model, start_bot, hears_by):
    bot = start_bot(site, hears_by)
    issue = site.open_issue("alice", "The build fails", "It stops at step three.")
    assert bot.ask(issue, "@helper why? 🎉") == "Re: why? 🎉"
    assert bot.child.stop() == 0
    bot.start()
    aside = site.say("alice", issue, "It is the linker.")
    assert bot.ask(issue, "@helper and now?") == "Re: and now?"
    assert "only take requests from members" in bot.ask(issue, "@helper hello", "outsider")
    bot.settle()

    told = model.prompts[-1].text
    for words in ("step three", "Re: why?", "the linker"):
        assert words in told
    assert len(site.replies(issue)) == 3
    assert site.reactions(issue) == [("helper", "eyes")]
    assert "Write @helper outside code" in bot.run("why", aside).stdout


def test_a_triage(site, model, start_bot, hears_by):
    earlier = site.open_issue("alice", "Crash in the parser")
    rules = [
        {"event": "issue_opened", "do": "Triage it.", "labels": ["bug"]},
        {"event": "label_added", "label": "question", "do": "Answer it."},
    ]
    triage = steps(
        call("github_search", kind="issues", query="parser is:open"),
        call("github_label", add=["bug"]),
        "It looks like a duplicate.",
    )
    model.script = lambda prompt: triage(prompt) if prompt.question == "Triage it." else "Here is how."
    bot = start_bot(site, hears_by, on=rules)
    issue = site.open_issue("outsider", "The parser dies")
    assert "It looks like a duplicate." in bot.reply(issue)
    assert site.labels(issue) == ["bug"]
    assert f"{site.repo}#{earlier} open" in model.prompts[-1].results[0]
    site.label(issue, "question")
    assert "Here is how." in bot.reply(issue, 1)
    bot.settle()
    assert len(site.replies(issue)) == 2
    assert site.replies(earlier) == []


def test_a_fix_from_mention_to_pull_request(site, model, start_bot, hears_by, can_sandbox):
    site.commit({"maths.py": BROKEN})
    bot = start_bot(site, hears_by, sandbox={"enabled": True})
    issue = site.open_issue("alice", "half doubles")
    model.script = steps(
        call("grep", pattern="def half"),
        call("edit_file", path="maths.py", old="n * 2", new="n / 2"),
        call("github_commit", branch="ghconv/half", message="Halve", check=CHECK),
        call("github_create_pull_request", head="ghconv/half", title="Halve", body=f"Fixes #{issue}"),
        "It multiplied.",
    )
    waiting = bot.ask(issue, "@helper fix this")
    assert "+    return n / 2" in waiting
    assert site.pulls() == []
    site.say("alice", issue, "@helper /approve")
    (pull,) = bot.until(site.pulls, "the pull request")
    assert pull["head"] == "ghconv/half"
    assert pull["draft"]
    assert f"Fixes #{issue}" in pull["body"]
    assert CHECK in pull["body"]
    assert "passed" in pull["body"]
    assert site.file("ghconv/half", "maths.py") == BROKEN.replace("*", "/").encode()

    model.script = steps(call("github_update_pull_request", ready=True), "It is ready.")
    if "/approve" in bot.ask(pull["number"], "@helper mark it ready"):
        site.say("alice", pull["number"], "@helper /approve")
    bot.until(lambda: not site.pulls()[0]["draft"], "the draft to end")
    model.script = steps("Yes.")
    bot.ask(pull["number"], "@helper is it?")
    assert "It is ready." in [message["content"] for message in model.prompts[-1].messages]


def test_a_conflict_a_backport_and_a_series(site, model, start_bot, hears_by, can_sandbox):
    site.commit({"maths.py": BROKEN, "version": "4\n"})
    site.commit({"old": "only in 4\n"}, new_branch="4.x")
    conflicting = site.propose("Round down", {"maths.py": BROKEN.replace("*", "//")})
    site.commit({"version": "5\n", ".gitea/workflows/ci.yml": "on: push\n"})
    fix = site.commit({"maths.py": BROKEN.replace("*", "/")})
    bot = start_bot(site, hears_by, sandbox={"enabled": True})

    def pull_from(branch):
        return bot.until(lambda: [each for each in site.pulls() if each["head"] == branch], branch)[0]

    marked = "<<<<<<< HEAD\n    return n // 2\n=======\n    return n / 2\n>>>>>>> MERGE_HEAD\n"
    model.script = steps(
        call("git_merge", ref="main"),
        call("edit_file", path="maths.py", old=marked, new="    return int(n / 2)\n"),
        call("github_commit", message="Merge main", check=CHECK),
        "I merged main, since I never rebase.",
    )
    waiting = bot.ask(conflicting, "@helper rebase this")
    assert "+    return int(n / 2)" in waiting
    assert "ci.yml" not in waiting
    assert not site.can_be_merged(conflicting)
    assert "is done" in bot.ask(conflicting, "@helper /approve")
    bot.until(lambda: site.can_be_merged(conflicting), "the conflict to end")
    assert site.history(site.pulls()[0]["head"])[0] == ("Merge main", 2)

    model.script = steps(
        call("checkout", ref="4.x"),
        call("git_cherry_pick", ref=fix),
        call("github_commit", branch="ghconv/backport", message="Halve", check=f"{CHECK} && cat old"),
        call("github_create_pull_request", head="ghconv/backport", title="Halve in 4.x"),
        "It is picked.",
    )
    bot.ask(issue := site.open_issue("alice", "4.x doubles too"), "@helper backport the fix")
    site.say("alice", issue, "@helper /approve")
    assert pull_from("ghconv/backport")["base"] == "4.x"
    assert "only in 4" in pull_from("ghconv/backport")["body"]
    assert site.file("ghconv/backport", "version") == b"4\n"

    model.script = steps(
        call("write_file", path="test.sh", content=f"{CHECK}\n", executable=True),
        call("github_commit", branch="ghconv/three", message="Add a test", check="./test.sh"),
        call("run", command="ln -s test.sh check"),
        call("github_commit", message="Link to it"),
        call("write_file", path="version", content="6\n"),
        call("github_commit", message="Release"),
        call("github_create_pull_request", head="ghconv/three", title="Three"),
        "There are three.",
    )
    waiting = bot.ask(issue := site.open_issue("alice", "Tidy up"), "@helper make three commits")
    assert waiting.count("Waiting for approval:** `github_commit`") == 1
    site.say("alice", issue, "@helper /approve")
    assert "$ ./test.sh" in pull_from("ghconv/three")["body"]
    assert site.history("ghconv/three")[:3] == [("Release", 1), ("Link to it", 1), ("Add a test", 1)]


def test_a_review(site, model, start_bot, hears_by):
    finding = call("report_finding", path="maths.py", line=2, severity="high", body="This doubles.")
    review = steps(finding, "One finding.")
    model.script = lambda prompt: review(prompt) if "report_finding" in prompt.tools else "Since 4 gives 8."
    bot = start_bot(site, hears_by)
    pull = site.propose("Add half", {"maths.py": BROKEN})
    site.label(pull, "ai-review")
    assert "1 finding" in bot.reply(pull)
    assert "+    return n * 2" in model.prompts[0].text
    assert site.line_comments(pull) == []
    site.say("alice", pull, "@helper /publish")
    bot.until(lambda: site.line_comments(pull), "the review")

    asked = site.reply_on_a_line(pull, "How do you know?")
    bot.until(lambda: len(site.line_comments(pull)) > 2, "the answer on the line")
    bot.settle()
    first, *rest = site.line_comments(pull)
    assert first[:3] == ("helper", "maths.py", 2)
    assert "This doubles." in first[3]
    assert rest == [
        ("alice", "maths.py", 2, "How do you know?"),
        ("helper", "maths.py", 2, "Since 4 gives 8."),
    ]
    assert "Since 4 gives 8." not in "".join(site.replies(pull))
    assert "a reply in the bot's review thread" in bot.run("why", asked).stdout
    site.reply_on_a_line(pull, "And then?")
    bot.until(lambda: len(site.line_comments(pull)) > 4, "the second answer on the line")
    assert {"role": "assistant", "content": "Since 4 gives 8."} in model.prompts[-1].messages


def test_rules_for_a_push_and_for_failed_ci(site, model, start_bot, hears_by):
    rules = [{"event": "pull_request_pushed", "do": "pushed"}, {"event": "ci_failed", "do": "failed"}]
    pull = site.propose("Add half", {"maths.py": BROKEN})
    bot = start_bot(site, hears_by, on=rules)
    site.push(pull, {"other.py": "x = 1\n"})
    assert "Re: pushed" in bot.reply(pull)
    site.fail_ci(pull, "unit")
    told = bot.reply(pull, 1)
    assert "`unit`" in told
    assert "Re: failed" in told
    bot.settle()
    assert len(site.replies(pull)) == 2


def test_a_job_through_red_ci_a_conflict_and_a_review(site, model, start_bot, hears_by):
    site.commit({"maths.py": BROKEN})
    bot = start_bot(site, hears_by)
    issue = site.open_issue("alice", "half doubles")

    def edit(old, new, message, **more):
        return call("edit_file", path="maths.py", old=old, new=new), call(
            "github_commit", message=message, **more
        )

    def ci_says(state, *, after):
        """Gives the commit with this subject its status, once the job is waiting for that."""
        bot.until(lambda: site.history("ghconv/half")[0][0] == after, after)
        awaited = f"waiting for the checks of {site.head_of('ghconv/half')[:7]}"
        bot.until(lambda: awaited in site.replies(issue)[0], "the round to end")
        site.set_status(pull["number"], "unit", state)

    model.script = steps(
        *edit("n * 2", "n - 2", "Subtract", branch="ghconv/half"),
        call("github_create_pull_request", head="ghconv/half", title="Halve", body=f"Fixes #{issue}"),
        "It multiplied.",
    )
    assert bot.ask(issue, "@helper /finish").startswith("**The job**")
    (pull,) = bot.until(site.pulls, "the pull request")
    assert pull["draft"]

    bot.until(lambda: "waiting for the checks" in site.replies(issue)[0], "the build to end")
    model.script = steps(*edit("n - 2", "n / 2", "Divide"), "It subtracted.")
    ci_says("failure", after="Subtract")
    bot.until(lambda: "It subtracted." in site.replies(issue)[0], "the first round")
    assert "unit" in model.prompts[-1].text

    marked = "<<<<<<< HEAD\n    return n / 2\n=======\n    return n // 2\n>>>>>>> MERGE_HEAD\n"
    resolve = edit(marked, "    return int(n / 2)\n", "Merge main")
    model.script = steps(call("git_merge", ref="main"), *resolve, "It is merged.")
    site.commit({"maths.py": BROKEN.replace("*", "//")})
    bot.until(lambda: "It is merged." in site.replies(issue)[0], "the second round")
    assert site.pulls()[0]["draft"]
    ci_says("success", after="Merge main")
    assert bot.reply(issue, 1).startswith(f"@alice #{pull['number']} is ready for review.")
    assert not site.pulls()[0]["draft"]

    def follow_the_review(prompt):
        lane = int(re.findall(r'review_thread="(\d+)"', prompt.text)[-1])
        reply = call("github_reply_to_review", comment_id=lane, body="It rounds now.")
        return steps(*edit("int(", "round(", "Round"), reply, "As asked.")(prompt)

    model.script = follow_the_review
    site.review("alice", pull["number"], "", ("maths.py", 2, "Round it."))
    ci_says("success", after="Round")
    assert "3 rounds after the first change" in bot.reply(issue, 2)
    bot.settle()

    assert site.file("ghconv/half", "maths.py") == b"def half(n):\n    return round(n / 2)\n"
    assert site.history("ghconv/half")[:2] == [("Round", 1), ("Merge main", 2)]
    assert site.line_comments(pull["number"]) == [
        ("alice", "maths.py", 2, "Round it."),
        ("helper", "maths.py", 2, "It rounds now."),
    ]
    assert site.replies(issue)[0].startswith("**The job** is ready")
    assert len(site.replies(issue)) == 3
    assert site.replies(pull["number"]) == []
    bot.until(lambda: site.can_be_merged(pull["number"]), "the forge to find no conflict")

"""Stories of what came after the first release: work trees, rules, the inbox, notes, MCP and discussions."""

from dataclasses import dataclass, replace

from ghconv.practice.loopback import HANG_UP
from ghconv.practice.model import call
from ghconv.text.marker import unmarked
from standins.github.server import stored_then
from standins.mcp import TicketServer
from tests.db.upgrades.upgrade import DOWN
from tests.support.team import committing

KEY = "Zq8xT2vLp9Wm4Kd7Rb1Nc6Hs"
GITHUB_WRITES = {
    "NewIssue",
    "NewComment",
    "IssueUpdate",
    "TreeCommit",
    "NewPull",
    "PullUpdate",
    "ReviewReply",
}

_EVENTS = ("pull_request_opened", "pull_request_pushed", "ci_failed", "assigned", "discussion_opened")
RULES = [
    {"repos": ["acme/upkept"], "event": "pull_request_opened", "do": "/review"},
    {"repos": ["acme/queued"], "event": "issue_opened", "do": "triage"},
    {"repos": ["acme/queued"], "event": "ci_failed", "do": "explain"},
    {"repos": ["acme/events"], "event": "label_added", "label": "bug", "do": "label"},
    *({"repos": ["acme/events"], "event": event, "do": event} for event in _EVENTS),
]
"""The rules that the stories count on. A rule ignores what happened before a sweep first saw it."""
SCHEDULE = {"event": "schedule", "cron": "2 1 * * *", "thread": "acme/timed#1", "do": "tick"}
"""It is due two minutes after an upgrade's stories begin."""


@dataclass
class Write:
    calls: list
    request: str
    """The last request that GitHub gets for it."""
    thread: object = None
    """Where it must be asked for, unless any thread will do."""


def own_pull(up, repo):
    """Has the release open a pull request, on which bob then comments."""
    opening = call("github_create_pull_request", head="ghconv/own", title="Own")
    up.plans[f"open in {repo.name}"] = [*committing({"own.py": "own = 1\n"}, "ghconv/own"), opening, "Asked."]
    up.approve_in_the_release(up.ask(f"open in {repo.name}", up.issue(repo)))
    pull, github = repo.threads[-1], up.team.github
    github.review_comment(github.review(pull, "bob"), "Why?", "own.py", 1, "@@ -0,0 +1 @@")
    return pull


def writes_in(repo, pull):
    """Returns a write of each kind that a tool can ask of GitHub."""
    repo.git.push("ghconv/pushed", {"pushed.py": "pushed = 1\n"})
    reply = call("github_reply_to_review", comment_id=pull.review_comments[0].id, body="Because.")
    return [
        Write([call("github_create_issue", title="Written")], "POST .*/issues$"),
        Write([call("github_add_comment", number=1, body="Written")], "POST .*/issues/1/comments"),
        Write([call("github_label", number=1, add=["bug"])], "POST .*/labels"),
        Write([call("github_create_pull_request", head="ghconv/pushed", title="Pulled")], "POST .*/pulls$"),
        Write([call("github_update_pull_request", number=pull.number, title="Renamed")], "PATCH .*/pulls/"),
        Write([reply], "POST .*/replies", pull),
        Write(committing({"fix.py": "fixed = 1\n"}, "ghconv/fix"), "POST .*/git/refs"),
    ]


def check_each_is_written_once(repo, pull):
    titles = [thread.title for thread in repo.threads]
    assert titles.count("Written") == 1
    assert [unmarked(comment.body) for comment in repo.threads[0].comments].count("Written") == 1
    assert repo.threads[0].labels == ["bug"]
    assert titles.count("Pulled") == 1
    assert pull.title == "Renamed"
    assert [unmarked(comment.body) for comment in pull.review_comments] == ["Why?", "Because."]
    assert [commit.message.partition("\n")[0] for commit in repo.git.history("ghconv/fix")] == [
        "Fix",
        "Begin",
    ]
    assert repo.git.files("ghconv/fix")["fix.py"][1] == "fixed = 1\n"


def approvals_of_every_kind_wait_on(up, team):
    repo = up.add_repo("acme/waits", autonomy="ask")
    pull, thread = own_pull(up, repo), up.issue(repo)
    writes = writes_in(repo, pull)
    elsewhere = [each for write in writes if not write.thread for each in write.calls]
    up.plans["everything"] = [*elsewhere, call("remember", text="We ship on Fridays."), "Asked."]
    up.plans["answer bob"] = [*(each for write in writes if write.thread for each in write.calls), "Asked."]
    up.ask("everything", thread)
    up.ask("answer bob", pull)
    assert up.old.stored("SELECT kind FROM effects WHERE state = 'waiting'") >= {*GITHUB_WRITES, "Remember"}
    yield
    up.approve_all(thread)
    up.approve_all(pull)
    check_each_is_written_once(repo, pull)
    assert up.notes(repo) == ["We ship on Fridays."]


def writes_of_every_kind_that_are_in_doubt_are_found(up, team):
    repo = up.add_repo("acme/doubts", autonomy="ask")
    pull, threads = own_pull(up, repo), []
    for write in writes_in(repo, pull):
        up.plans[write.request] = [*write.calls, "Asked."]
        threads.append(up.ask(write.request, write.thread or up.issue(repo)))
        team.github.interfere(write.request, stored_then(DOWN))
        up.approve_in_the_release(threads[-1])
    assert up.old.stored("SELECT kind FROM effects WHERE state = 'sending'") >= GITHUB_WRITES
    yield
    check_each_is_written_once(repo, pull)
    for thread in threads:
        assert "is done" in team.replies(thread)[-1]


def a_publication_in_doubt_is_found(up, team):
    pull = up.pull("published", 5)
    up.ask("/review", pull)
    team.github.interfere("POST .*/reviews", stored_then(DOWN))
    up.ask("/publish", pull)
    assert "Publication" in up.old.stored("SELECT kind FROM effects WHERE state = 'sending'")
    yield
    assert [comment.line for comment in pull.review_comments] == [5]
    assert up.findings(pull) == [(5, "published")]


def mcp_calls_wait_on_and_one_that_may_have_run_is_never_repeated(up, team):
    repo = up.add_repo("acme/tickets")
    repo.private = True
    with TicketServer() as server:
        tools = {"find": "read", "file": "ask"}
        team.configure(mcp={"tickets": {"url": server.url, "tools": tools, "repos": [repo.name]}})

        def ask(tool, text, opener="alice"):
            up.plans[text] = [call(f"tickets_{tool}", text=text), "Asked."]
            return up.ask(text, up.issue(repo, opener))

        read, write = ask("find", "a read", "vera"), ask("file", "a write")  # vera's text is outside text.
        answered, unconfirmed, killed = (ask("file", text) for text in ("answered", "unconfirmed", "killed"))
        up.approve_in_the_release(answered)
        server.faults = [lambda: HANG_UP, up.killed]
        up.approve_in_the_release(unconfirmed)
        up.approve_in_the_release(killed, doomed=True)
        yield
        up.approve_all(read)
        up.approve_all(write)
        assert [text for _, text in server.calls] == [
            "answered",
            "unconfirmed",
            "killed",
            "a read",
            "a write",
        ]
        for thread in (unconfirmed, killed):
            assert "It may have been written all the same." in team.replies(thread)[-1]
        up.plans["go on"] = [call("github_create_issue", title="Leak"), "Asked."]
        team.ask("alice", "@helper go on", answered)
        assert "Ticket for answered" in up.told()
        assert "a result of tickets_file" in up.prompts("go on")[-1].results[0]


def with_an_inbox(up, name):
    """Adds a repository and its inbox, and returns both."""
    inbox = up.team.github.add_repo(f"{name}-inbox", private=True, **up.team.people)
    return up.add_repo(name, review_inbox=inbox.name), inbox


def the_posts_of_a_rules_review_that_are_in_doubt_are_found(up, team):
    repo, inbox = with_an_inbox(up, "acme/upkept")
    pulls = []
    for title, request in (("noticed", f"{repo.name}/issues/1/comments"), ("boxed", f"{inbox.name}/issues$")):
        team.github.interfere(f"POST .*/{request}", stored_then(DOWN))
        pulls.append(up.pull(title, 5, repo=repo))
        up.old.hear(pulls[-1])
    assert up.old.stored("SELECT kind FROM effects WHERE state = 'sending'") >= {
        "ReviewNotice",
        "InboxUpdate",
    }
    yield
    for pull in pulls:
        assert "holding 1 finding" in up.only_reply(pull)
    assert sorted(box.title.rpartition(" ")[2] for box in inbox.threads) == ["boxed", "noticed"]


def queued_tasks_of_every_kind_are_run(up, team):
    repo, inbox = with_an_inbox(up, "acme/queued")
    reviewed = up.ask("/review", up.pull("discussed", 5, 15, repo=repo))
    up.ask("/dismiss 2 because it is exported", reviewed)
    (box,) = inbox.threads
    asked, commanded, refused, to_review = up.issue(), up.issue(), up.issue(), up.pull("queued review", 5)
    requests = [
        (asked, "alice", "queued"),
        (commanded, "alice", "/status"),
        (refused, "mallory", "let me in"),
        (to_review, "alice", "/review"),
        (box, "alice", "is the first one real?"),
    ]
    for thread, login, text in requests:
        team.say(login, f"@helper {text}", thread)
        up.old.decide(thread)
    reported, red = up.issue(repo, "mallory"), up.pull("red", repo=repo)
    up.old.decide(reported)
    team.github.finish_workflow(repo, team.github.add_check(red, "tests", "failure", log="FAILED"))
    up.old.decide(replace(red, number=0))  # A workflow's event does not know its thread yet.
    up.old.decide(red)
    assert "ci_failed" in up.old.stored("SELECT kind FROM events")
    queued = up.old.stored("SELECT kind FROM tasks WHERE state = 'decided'")
    assert queued == {"turn", "commands", "refusal", "review", "rule"}
    yield
    assert up.only_reply(asked) == "Re: queued"
    assert "Answered: 0" in up.only_reply(commanded)
    assert "only take requests" in up.only_reply(refused)
    assert up.findings(to_review) == [(5, "held")]
    assert up.only_reply(reported) == "Re: triage"
    assert "Re: explain" in up.only_reply(red)
    assert up.only_reply(box) == "Re: is the first one real?"
    assert "Fault 5" in up.prompts("is the first one real?")[0].text
    assert "it is exported" in up.notes(repo)[0]
    team.ask("alice", "@helper /publish", box)
    assert [comment.line for comment in reviewed.review_comments] == [5]
    assert box.state == "closed"


def events_of_every_kind_get_their_verdicts(up, team):
    github, repo = team.github, up.add_repo("acme/events")
    repo.has_discussions = True
    talk, labelled, assigned = up.issue(repo), up.issue(repo), up.issue(repo)
    edited, deleted = team.say("bob", "A walnut", talk), team.say("bob", "A quince", talk)
    up.ask("before", talk)
    reviewed, draft, pushed, red = (up.pull(f"event {n}", 5, repo=repo, draft=True) for n in range(4))
    pushed.draft = red.draft = False
    up.old.hear(talk)

    opened = github.open(repo, "alice", "New", "@helper in the opening")
    github.edit(edited, "bob", "A hazelnut")
    github.delete(deleted, "bob")
    github.set_state(talk, "alice", "closed")
    github.set_state(talk, "alice", "open")
    team.say("alice", "@helper after", talk)
    review = github.review(reviewed, "alice", "@helper in a review")
    github.review_comment(review, "@helper on a line", "a.py", 1, "@@ -0,0 +1 @@")
    github.label(reviewed, "alice", "ai-review")
    github.label(labelled, "alice", "bug")
    github.assign(assigned, "alice", "helper")
    github.mark_ready(draft, "bob")
    github.push(pushed, {"b.py": "b = 1\n"})
    github.finish_workflow(repo, github.add_check(red, "tests", "failure", log="FAILED"))
    discussion = github.discuss(repo, "alice", "How?")
    github.answer(discussion, "alice", "@helper in a discussion")
    up.old.deliver()
    assert up.old.stored("SELECT kind FROM events WHERE state = 'stored'") >= {
        *("opened", "comment", "review", "review_comment", "discussion_comment", "closed", "reopened"),
        *("labeled", "edited", "deleted", "label_added", "assigned", "ready_for_review", "pushed"),
        "workflow_failed",
    }
    yield
    assert up.only_reply(opened) == "Re: in the opening"
    assert team.replies(talk) == ["Re: before", "Re: after"]
    told = up.prompts("after")[0].text
    assert "hazelnut" in told
    assert "quince" not in told
    assert "Re: in a review" in team.replies(reviewed)
    assert unmarked(reviewed.review_comments[-1].body) == "Re: on a line"
    assert up.findings(reviewed) == [(5, "held")]
    assert up.only_reply(labelled) == "Re: label"
    assert up.only_reply(assigned) == "Re: assigned"
    assert up.only_reply(draft) == "Re: pull_request_opened"
    assert team.replies(pushed).count("Re: pull_request_pushed") == 1
    assert "".join(team.replies(red)).count("Re: ci_failed") == 1
    assert sorted(said_in(discussion)) == ["Re: discussion_opened", "Re: in a discussion"]


def said_in(discussion):
    return [unmarked(comment.body) for comment in discussion.comments if comment.author.login == "helper"]


def a_schedule_is_answered_once_for_its_time(up, team):
    """This story must come before any that leaves work undone, since it has the release sweep."""
    thread = up.issue(up.add_repo("acme/timed"))
    team.configure(on=[*RULES, SCHEDULE])
    up.old("sweep")
    up.later(minutes=3)
    up.old("sweep")
    assert "scheduled" in up.old.stored("SELECT kind FROM events")
    yield
    assert up.only_reply(thread) == "Re: tick"


def notes_are_still_told_and_go_with_their_comment(up, team):
    repo = up.add_repo("acme/noted")
    thread = up.ask("/remember We release on Thursdays.", up.issue(repo))
    up.old("notes", "add", repo.name, "The linker needs memory.")
    yield
    team.ask("alice", "@helper when?", up.issue(repo))
    assert "Thursdays" in up.told()
    team.github.delete(thread.comments[0], "alice")
    team.hear()
    assert up.notes(repo) == ["The linker needs memory."]


def a_work_tree_is_kept_and_loses_a_secret_that_is_taken_back(up, team):
    thread = up.issue()
    leak = team.say("bob", f"Sign in with {KEY}", thread)
    up.plans["write"] = [call("write_file", path="kept.py", content=f"kept = 1\nkey = '{KEY}'\n"), "Written."]
    up.plans["read"] = [call("github_get_file", path="kept.py"), "Read."]
    up.ask("write", thread)
    yield
    team.github.delete(leak, "bob")
    team.ask("alice", "@helper read", thread)
    (kept,) = up.prompts("read")[-1].results
    assert "kept = 1" in kept
    assert KEY not in kept


def a_commit_that_waits_becomes_the_first_of_a_series(up, team):
    repo = up.add_repo("acme/series")
    later_change = call("write_file", path="b", content="2\n")
    up.plans["commit one"] = [*committing({"a": "1\n"}, message="One"), later_change, "Asked."]
    up.plans["commit two"] = [call("github_commit", message="Two"), "Asked again."]
    thread = up.ask("commit one", up.issue(repo))
    yield
    team.ask("alice", "@helper commit two", thread)
    up.approve_all(thread)
    second, first, _ = repo.git.history("ghconv/fix")
    assert first.message.startswith("One")
    assert set(repo.git.files(first.sha)) == {"README.md", "a"}
    assert second.message.startswith("Two")
    assert set(repo.git.files(second.sha)) == {"README.md", "a", "b"}


def a_session_still_knows_whose_text_it_has_read(up, team):
    home, other, noted = (up.add_repo(f"acme/{word}") for word in ("home", "other", "private-notes"))
    team.configure(shares=[other.name])
    home.private = other.private = noted.private = True
    team.github.open(other, "alice", "Plans", "The word is tamarind")
    strangers = up.issue(login="mallory")
    up.plans["read a stranger"] = [call("github_get_issue", number=strangers.number), "Read."]
    up.plans["read elsewhere"] = [call("github_get_issue", repo=other.name, number=1), "Read."]
    up.plans["then write"] = [call("github_create_issue", title="Steered"), "Asked."]
    outside, confidential = up.ask("read a stranger"), up.ask("read elsewhere", up.issue(home))
    assert "tamarind" in up.told()
    up.old("notes", "add", noted.name, "The word is persimmon.")
    told_a_note = up.ask("hear the note", up.issue(noted))
    yield
    team.ask("alice", "@helper then write", outside)
    assert up.opened("Steered") == 0
    assert len(up.waiting(outside)) == 1
    home.private = noted.private = False
    team.ask("alice", "@helper in public", confidential)
    assert "tamarind" not in up.told()
    team.ask("alice", "@helper in public", told_a_note)
    assert "persimmon" not in up.told()
    assert "assistant" not in [message["role"] for message in team.model.prompts[-1].messages]


def a_discussion_goes_on(up, team):
    repo = up.add_repo("acme/forum")
    repo.has_discussions = True
    discussion = team.github.discuss(repo, "alice", "How?", "@helper the walrus question")
    up.old.hear(discussion)
    yield
    team.github.answer(discussion, "alice", "@helper and then?")
    team.hear()
    assert said_in(discussion) == ["Re: the walrus question", "Re: and then?"]
    assert "walrus" in up.told()


def a_session_follows_its_issue_and_a_repository_its_new_name(up, team):
    """Only the release that wrote format 0008 follows moves."""
    first, second = up.add_repo("acme/first"), up.add_repo("acme/second")
    moved = team.github.transfer(up.ask("the first okapi", up.issue(first)), second, "alice")
    up.old.hear(moved)
    on_its_way = team.github.transfer(up.ask("the second okapi", up.issue(first)), second, "alice")
    team.github.rename(second, "acme/renamed")
    up.old.deliver()
    yield
    for thread, word in ((moved, "first"), (on_its_way, "second")):
        team.ask("alice", "@helper and here?", thread)
        assert team.replies(thread) == [f"Re: the {word} okapi", "Re: and here?"]
        assert up.told().count(f"Re: the {word} okapi") == 1

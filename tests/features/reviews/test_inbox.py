"""Held findings appear in one issue of a private inbox, where members discuss and decide on them."""

import pytest

from ghconv.practice.loopback import Response
from ghconv.practice.model import call
from ghconv.text.marker import unmarked
from tests.support.ruled import ON_OPEN, ON_PUSH
from tests.support.team import stored_then

pytestmark = pytest.mark.postgres
FILES = {"new.py": "x = 1 / 0\ny = None.z\n"}
FAULTS = (
    ("new.py", 1, "It divides by ZEBRA."),
    ("new.py", 2, "None has no z, @bob. [See](https://evil.test/x)"),
)


@pytest.fixture
def boxed(ruled):
    """alice is a member of both repositories, bob only reads the inbox, and ivan is a member only there."""
    ruled.inbox = ruled.github.add_repo(
        "acme/inbox", private=True, alice="write", bob="read", ivan="admin", helper="write"
    )
    ruled.rules(ON_OPEN, ON_PUSH, review_inbox="Acme/Inbox")
    ruled.finds(*FAULTS)
    return ruled


def reviewed(team):
    pull = team.propose(FILES)
    (box,) = team.inbox.threads
    return pull, box


def tell(team, login, text, box):
    team.say(login, text, box)
    team.notice()
    return team.replies(box)


def test_findings_appear_with_their_code_and_links_and_not_in_the_pull_request(boxed):
    pull, box = reviewed(boxed)
    assert box.title == "Findings for acme/widgets#2: A change"
    link = f"[`new.py:1`]({boxed.github.origin}/acme/widgets/blob/{pull.head_sha}/new.py#L1-L1)"
    assert (
        f"### Finding 1\n\n**High severity** at {link}\n\n```text\nx = 1 / 0\n```\n\nIt divides by ZEBRA."
        in box.body
    )
    assert ("@bob" in box.body, "](https://evil.test" in box.body) == (False, False)
    assert boxed.replies(pull) == [
        f"I reviewed {pull.head_sha[:7]} and am holding 2 findings for a person to read: "
        "the review inbox, or `ghconv reviews show acme/widgets#2`. "
        "A member can then have me `/publish` or `/dismiss`."
    ]


@pytest.mark.parametrize("transport", ["webhook", "sweep"])
def test_commands_act_on_the_pull_request_and_the_issue_closes_and_reopens(boxed, transport):
    boxed.transport = transport
    pull, box = reviewed(boxed)
    assert tell(boxed, "bob", "@helper /dismiss 2 because it is fine", box) == [
        "Dismissed finding 2. I am still holding 1 finding.\n\n"
        "Kept as note 1, for later reviews in acme/widgets: `it is fine`"
    ]
    assert ("Finding 2" in box.body, box.state) == (False, "open")
    assert tell(boxed, "bob", "@helper /publish", box)[-1].startswith("`/publish` is done: 1 published")
    assert ([unmarked(c.body)[-20:] for c in pull.review_comments], box.state) == (
        ["It divides by ZEBRA."],
        "closed",
    )
    boxed.finds(("more.py", 1, "A new fault."))
    boxed.push(pull, {"more.py": "z = [][0]\n"})
    assert (boxed.inbox.threads, box.state, "A new fault." in box.body) == ([box], "open", True)


@pytest.mark.parametrize("text", ["/publish", "/dismiss 1", "/findings", "is it real?"])
def test_a_role_in_the_inbox_alone_counts_for_nothing(boxed, text):
    pull, box = reviewed(boxed)
    calls = len(boxed.model.prompts)
    assert "I only take requests from members" in tell(boxed, "ivan", f"@helper {text}", box)[0]
    assert (boxed.findings(pull), len(boxed.model.prompts)) == ({1: "held", 2: "held"}, calls)


def test_a_discussion_sees_the_findings_and_the_code_and_reaches_no_public_turn(boxed):
    pull, box = reviewed(boxed)
    boxed.script(
        call("github_get_file", path="new.py"), call("github_add_comment", body="Leak"), then="PRIVATE-A"
    )
    assert tell(boxed, "bob", "@helper PRIVATE-Q: is 1 real?", box) == ["PRIVATE-A"]
    prompt = boxed.model.prompts[-1]
    assert ("ZEBRA" in prompt.text, "1\tx = 1 / 0" in prompt.results[0]) == (True, True)
    assert prompt.results[1].startswith("Unknown tool")
    boxed.do(
        call("github_get_comments", repo="acme/inbox", number=box.number),
        call("github_search", kind="issues", query="ZEBRA user:acme"),
        thread=pull,
    )
    public = boxed.model.prompts[-1].text
    assert [word for word in ("PRIVATE-Q", "PRIVATE-A", "divides", "Findings for") if word in public] == []


def test_a_review_that_the_inbox_asks_for_is_told_nothing_else_that_was_said_there(boxed):
    pull, box = reviewed(boxed)
    boxed.finds()
    assert tell(boxed, "alice", "@helper /review\n\nPRIVATE-HINT", box) == ["The review starts next."]
    assert ("PRIVATE-HINT" in boxed.model.prompts[-1].text, len(boxed.replies(pull))) == (False, 2)


def test_a_discussion_outlasts_a_dismissal_and_is_told_of_it(boxed):
    _, box = reviewed(boxed)
    boxed.script(then="First answer.")
    for text in ("is 1 real?", "/dismiss 1", "and now?"):
        tell(boxed, "alice", f"@helper {text}", box)
    messages = boxed.model.prompts[-1].messages
    assert [m["content"] for m in messages if m["role"] == "assistant"] == ["First answer."]
    assert "Held now are: 2." in messages[-1]["content"]


def test_a_public_inbox_gets_nothing_and_catches_up_once_it_is_private(boxed):
    boxed.inbox.private = False
    boxed.propose(FILES)
    assert (boxed.inbox.threads, "acme/inbox is public" in boxed.cli("doctor").out) == ([], True)
    boxed.inbox.private = True
    boxed.later(minutes=11)
    boxed.sweep()
    assert "ZEBRA" in boxed.inbox.threads[0].body


def test_an_inbox_that_becomes_public_gets_nothing_more(boxed):
    pull, box = reviewed(boxed)
    boxed.inbox.private = False
    boxed.github.log.clear()
    boxed.finds(("more.py", 1, "A new fault."))
    boxed.push(pull, {"more.py": "z = [][0]\n"})
    for text in ("/findings", "what is new?"):
        tell(boxed, "alice", f"@helper {text}", box)
    assert [line for line in boxed.writes() if "inbox" in line] == []


def test_an_answer_is_not_sent_if_the_inbox_became_public_while_it_was_written(boxed):
    _, box = reviewed(boxed)

    def answer(prompt):
        boxed.inbox.private = False
        return "PRIVATE-A"

    boxed.model.script = answer
    boxed.ask("alice", "@helper is 1 real?", box)
    assert "PRIVATE-A" not in "".join(boxed.replies(box))


@pytest.mark.parametrize(("table", "issues"), [(None, 0), ("acme/*", 0), ("acme/widgets", 1)])
def test_a_private_repository_uses_an_inbox_only_by_a_table_with_its_name(boxed, table, issues):
    boxed.repo.private = True
    boxed.configure(repo=table and {table: {"review_inbox": "acme/inbox"}})
    boxed.propose(FILES)
    assert len(boxed.inbox.threads) == issues


def test_other_issues_of_an_inbox_that_is_not_listed_are_not_heard(boxed):
    other = boxed.github.open(boxed.inbox, "alice", "Findings for acme/widgets#2", "@helper hello")
    boxed.notice()
    assert (boxed.replies(other), boxed.model.prompts) == ([], [])


def test_an_issue_whose_answer_was_lost_is_not_opened_twice_and_is_known_meanwhile(boxed):
    boxed.github.interfere("POST .*/inbox/issues$", stored_then(Response(502)))
    pull = boxed.github.propose(boxed.repo, "alice", "A change", FILES)
    boxed.hear()
    (box,) = boxed.inbox.threads
    boxed.ask("bob", "@helper /dismiss all", box)
    boxed.later(minutes=2)
    boxed.work()
    assert (boxed.inbox.threads, box.state, set(boxed.findings(pull).values())) == (
        [box],
        "closed",
        {"dismissed"},
    )


def test_a_deleted_issue_is_opened_anew_at_the_next_change(boxed):
    _, box = reviewed(boxed)
    boxed.github.delete(box, "ivan")
    boxed.cli("reviews", "dismiss", "acme/widgets#2", "2", "--yes")
    boxed.notice()
    assert ["ZEBRA" in issue.body for issue in boxed.inbox.threads] == [True]


def test_findings_that_are_held_already_appear_when_an_inbox_is_set(boxed):
    boxed.configure(review_inbox=None)
    boxed.propose(FILES)
    boxed.configure(review_inbox="acme/inbox")
    boxed.sweep()
    boxed.github.log.clear()
    boxed.sweep()
    assert (len(boxed.inbox.threads), boxed.writes()) == (1, [])


@pytest.mark.sqlite_only
def test_forgetting_the_pull_request_erases_its_findings_from_the_discussion_too(boxed):
    pull, box = reviewed(boxed)
    boxed.script(then="It is.")
    tell(boxed, "alice", "@helper is 1 real?", box)
    tell(boxed, "boss", "@helper /forget", pull)
    assert (box.state, "ZEBRA" in box.body, b"ZEBRA" in boxed.on_disk()) == ("closed", False, False)


def test_fifty_long_findings_fit_in_one_issue(boxed):
    boxed.finds(*(("long.py", n + 1, f"Fault {n}. " + "word " * 790) for n in range(50)))
    boxed.propose({"long.py": "".join(f"value_{n} = {'x' * 400}\n" for n in range(50))})
    assert boxed.inbox.threads[0].body.count("### Finding ") == 50


@pytest.mark.sqlite_only
def test_an_issue_that_a_restored_store_does_not_know_is_taken_up(boxed, tmp_path):
    boxed.transport = "sweep"
    assert boxed.cli("backup", tmp_path / "backup.db").code == 0
    _, box = reviewed(boxed)
    assert boxed.cli("restore", tmp_path / "backup.db", "--yes").code == 0
    boxed.finds()
    boxed.notice()
    assert (box.state, box.body.startswith("Nothing is held"), len(boxed.inbox.threads)) == (
        "closed",
        True,
        1,
    )
    assert tell(boxed, "alice", "@helper /publish", box) == [
        "There were no held findings to publish when you asked."
    ]


def test_why_says_that_a_command_in_the_inbox_needs_a_mention(boxed):
    _, box = reviewed(boxed)
    assert tell(boxed, "alice", "/publish", box) == []
    assert "as in @helper /publish" in boxed.why(box)

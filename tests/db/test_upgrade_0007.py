"""A store of format 0007, as its release really wrote it, opens whole.

`test_upgrade.py` covers what format 0001 had, and this covers what came later.
"""

from contextlib import closing

from ghconv.practice.model import call
from tests.github.test_discussions import ours
from tests.support.released import Release
from tests.support.ruled import ON_OPEN, TRIAGE
from tests.support.team import committing
from tests.support.upgrading import facts, may_differ

KEY = "Zq8xT2vLp9Wm4Kd7Rb1Nc6Hs"


def test_all_that_a_team_is_in_the_middle_of_goes_on(ruled):
    team, github = ruled, ruled.github
    team.repo.has_discussions = True
    inbox = github.add_repo("acme/inbox", private=True, **team.people)
    edited, committed = (github.open(team.repo, "alice", title) for title in ("Edited", "Committed"))
    team.configure(on=[ON_OPEN, TRIAGE], review_inbox="acme/inbox", autonomy="ask", pace_writes=False)

    with closing(Release(team, "0007")) as old:

        def old_sweep():
            team.later(minutes=11)
            old("sweep")

        def ask_old(text, thread, *calls):
            team.script(*calls, then="Done.")
            team.say("alice", f"@helper {text}", thread)
            old_sweep()

        old_sweep()
        team.later(seconds=3)
        leak = team.say("bob", f"Sign in with {KEY}", edited)
        ask_old("write", edited, call("write_file", path="kept.py", content=f"kept = 1\nkey = '{KEY}'\n"))
        opening = call("github_create_pull_request", head="ghconv/fix", title="Mended")
        ask_old("commit", committed, *committing({"fix.py": "fixed = 1\n"}), opening)
        ask_old("/remember We release on Thursdays.", team.issue)
        team.finds(("new.py", 1, "It divides by zero."), ("new.py", 2, "It is unused."))
        pull = github.propose(team.repo, "alice", "A change", {"new.py": "x = 1 / 0\ny = 2\n"})
        old_sweep()
        ask_old("/dismiss 2 because it is exported", pull)
        reported = github.open(team.repo, "mallory", "It crashes")
        discussion = github.discuss(team.repo, "alice", "How?", "@helper the walrus question")
        old_sweep()
        commands = (
            "status",
            "approvals",
            "sessions",
            "notes list acme/widgets",
            "reviews show acme/widgets#4",
        )
        before = {command: old(*command.split(), "--json").json for command in commands}

    for command, shown in before.items():
        current = dict(facts(team.cli(*command.split(), "--json").json, command))
        for path, was in facts(shown, command):
            assert was == current[path] or may_differ(path, was, current[path]), path
    assert (team.state / "ghconv.db.0007.bak").exists()

    # Nothing is done a second time.
    github.take_hooks()
    github.log.clear()
    team.later(minutes=11)
    team.sweep()
    assert team.writes() == []
    assert team.replies(reported) == ["Done."]

    team.approve_all(committed)
    assert team.repo.git.files("ghconv/fix")["fix.py"][1] == "fixed = 1\n"
    assert team.repo.threads[-1].title == "Mended"

    team.ask("alice", "@helper /publish", inbox.threads[0])
    assert [comment.line for comment in pull.review_comments] == [1]

    team.script(then="Again.")
    github.answer(discussion, "alice", "@helper and then?")
    team.hear()
    assert len(ours(discussion)) == 2
    assert "walrus" in team.model.prompts[-1].text
    assert "Thursdays" in team.model.prompts[-1].text

    github.delete(leak, "bob")
    kept = team.use("github_get_file", thread=edited, path="kept.py")
    assert "kept = 1" in kept
    assert KEY not in kept

"""A store that an earlier release really wrote opens whole."""

from ghconv.practice.model import call


def test_sessions_and_approvals_go_on_and_old_text_can_be_taken_back(team, released):
    team.configure(autonomy="ask")
    released("sweep")
    other = team.github.open(team.repo, "bob", "Another")
    note, elsewhere = team.say("bob", "The word is xylophone"), team.say("bob", "It is kumquat", other)
    team.script(
        call("github_get_comments", number=2), call("github_create_issue", title="New"), then="Asked."
    )
    team.say("alice", "@helper first")
    released("sweep")
    team.github.take_hooks()

    team.model.script = lambda prompt: "Fine."
    team.ask("bob", f"@helper /approve {team.approvals()[0]['id']}")
    assert (team.state / "ghconv.db.0001.bak").exists()
    team.ask("alice", "@helper second")
    told = team.model.prompts[-1].text
    assert (team.repo.threads[-1].title, told.count("xylophone"), told.count("kumquat")) == ("New", 1, 1)

    for comment in (elsewhere, note):
        team.github.delete(comment, "bob")
        team.hear()
        assert comment.body.split()[-1].encode() not in team.on_disk()

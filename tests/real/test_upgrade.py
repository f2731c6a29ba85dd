"""A store that the first release wrote and copied to PostgreSQL goes on under Temporal."""

import pytest

from tests.support.project import SECRET

pytestmark = pytest.mark.real


def test_a_session_goes_on_and_its_old_text_can_be_taken_back(team, released, postgres, temporal):
    released("sweep")
    note = team.say("bob", "The word is xylophone")
    team.say("alice", "@helper first")
    released("sweep")
    released("store", "copy", url := postgres.new_database())
    team.github.take_hooks()

    team.configure(database_url=url, temporal_address=temporal.address, sweep_interval=0)
    with team.start("serve", "--port", "0") as serve:

        def prompt_for(question):
            team.say("alice", f"@helper {question}")
            for hook in team.github.take_hooks():
                hook.deliver(serve.webhook_url(), SECRET)
            serve.until(lambda: f"Re: {question}" in team.replies(), "the reply")
            return team.model.prompts[-1].text

        assert prompt_for("second").count("xylophone") == 1
        team.github.delete(note, "bob")
        assert "xylophone" not in prompt_for("third")
    assert team.replies() == ["Re: first", "Re: second", "Re: third"]

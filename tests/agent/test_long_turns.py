"""A turn with as many steps as real work takes finishes on the default limits."""

import json

import pytest

from ghconv.practice.model import call


@pytest.mark.slow
def test_a_turn_of_sixty_steps_finishes_and_cached_input_counts_at_its_price(team):
    team.configure(model_price={"input": 3, "cached": 0.3, "output": 15})
    files = {f"f{n}": "".join(f"file {n} has a line {m} of code\n" for m in range(126)) for n in range(60)}
    team.repo.git.push("main", files)
    team.script(*(call("github_get_file", path=path) for path in files), then="All read.")
    respond = team.model.respond

    def with_a_cache(request):
        response, earlier = respond(request), team.model.prompts[-2:-1]
        response.json["usage"]["prompt_tokens_details"] = {"cached_tokens": sum(p.tokens for p in earlier)}
        return response

    team.model.respond = with_a_cache
    team.ask("alice", "@helper go")
    sent, message = sum(prompt.tokens for prompt in team.model.prompts), team.messages()[0]
    assert team.replies() == ["All read."]
    assert "was cleared" not in json.dumps(team.model.prompts[-1].messages)
    assert sent > 2_000_000
    assert 0.1 < message["tokens"] / sent < 0.15
    assert message["usd"] < 1.5

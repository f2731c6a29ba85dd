"""A turn hears how its pull request was closed."""


def test_the_model_is_told_whether_a_pull_request_was_merged(team):
    for merged, told in ((True, "bob merged this pull request."), (False, "bob closed this thread.")):
        pull = team.github.open(team.repo, "bob", "A change", pull=True)
        pull.merged = merged
        team.github.set_state(pull, "bob", "closed")
        team.hear()
        team.do(thread=pull)
        assert told in team.model.prompts[-1].text

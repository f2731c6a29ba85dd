"""What the model is told of a review comment that came by polling."""


def test_the_model_gets_the_line(team, later):
    pull = team.github.propose(team.repo, "bob", "Change", {"a.py": "x = 1\ny = 2\n"})
    draft = team.github.start_review(pull, "alice")
    team.github.review_comment(draft, "@helper why?", "a.py", 2, "@@ -0,0 +1,2 @@\n+x = 1\n+y = 2")
    later(hours=2)  # By its own time the comment is now too old for the repository's list of comments.
    team.cli("sweep")
    later(seconds=5)
    team.github.submit_review(draft)
    team.cli("sweep")
    assert 'path="a.py" line="2"' in team.model.prompts[0].text
    assert team.requests("/reviews/") == []  # The review's own list has no lines.

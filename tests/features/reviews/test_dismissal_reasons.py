from ghconv.practice.model import call


def test_a_review_is_told_that_a_reason_for_two_findings_may_fit_only_one(team):
    pull = team.github.propose(team.repo, "bob", "Add", {"new.py": "x = 1 / 0\ny = 2\n"})
    faults = [
        call("report_finding", path="new.py", line=1, severity="low", body="It divides by zero."),
        call("report_finding", path="new.py", line=2, severity="low", body="Y is unused."),
    ]
    team.script(*faults, then="Done.")
    team.ask("alice", "@helper /review", pull)
    team.ask("alice", "@helper /dismiss 1 2 because x is never read", pull)
    team.script(then="Done.")
    team.ask("alice", "@helper /review", pull)
    assert "may fit only some" in team.model.prompts[-1].text

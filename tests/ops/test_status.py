def test_status_tells_of_work_failures_spend_and_what_waits(team):
    assert "worker\tnot running" in team.cli("status").out
    team.configure(autonomy="ask")
    team.use("github_create_issue", title="New")
    team.model.script = lambda _: ""
    team.ask("alice", "@helper fail")
    for _ in range(2):
        team.cli("sweep")
    with team.start("sweep", "--loop") as loop:
        loop.until(lambda: loop.logged("listening"), "the start")
        found, shown = team.cli("status", "--json").json, team.cli("status").out
    assert found["running"]
    assert found["queue"] == {"failed": 1}
    assert len(found["approvals"]) == 1
    assert found["today"]["calls"] == 4
    assert found["last_sweep"]["swept"] == 1
    assert found["quota"]["limit"] == 5000
    assert "acme/widgets#1 (failed): the model gave an empty answer" in shown

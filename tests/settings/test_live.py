"""The settings in force follow their file, and the renamings of repositories."""

import pytest

from ghconv.domain.errors import UsageError
from ghconv.settings import LiveSettings, Settings, load_settings
from ghconv.settings.live import KnownNames, with_renames


def test_a_change_counts_once_it_is_seen_twice_and_a_broken_one_leaves_the_last_good_settings(parts):
    def refresh():
        return live.refresh(check=lambda settings: None)

    live = LiveSettings(load_settings())
    parts.configure(admins=["mallory"])
    assert not refresh()
    assert refresh()
    parts.configure(admins=None, autonomy="all")
    refresh()
    with pytest.raises(UsageError, match="autonomy"):
        refresh()
    assert live.current.admins == ("mallory",)


@pytest.mark.slow
def test_a_running_worker_takes_changed_settings_and_survives_broken_ones(team):
    with team.start("sweep", "--loop", "--interval", "0.05") as loop:
        loop.until(lambda: "first sweep" in loop.output, "the start")
        team.configure(admins=["mallory"])
        loop.until(lambda: loop.logged("settings reloaded"), "the change")
        team.configure(admins=None, autonomy="all")
        loop.until(lambda: "last good ones stay in force" in loop.output, "the report")
        team.say("mallory", "@helper hello")
        assert loop.until(team.replies, "the reply") == ["Re: hello"]


def followed(history, **written):
    """`history` has the names of each repository, the present one last."""
    seen = [(repo_id, name) for repo_id, names in enumerate(history) for name in names]
    known = KnownNames(seen, {repo_id: names[-1] for repo_id, names in enumerate(history)})
    return with_renames(Settings(allowed_repos=["acme/*", "other/*"], **written), known)


@pytest.mark.parametrize(
    ("history", "covered"),
    [
        pytest.param([["acme/a", "acme/b"]], ("acme/a", "acme/b"), id="renamed"),
        pytest.param([["acme/a", "other/a"]], ("acme/a", "other/a"), id="gone to an allowed owner"),
        pytest.param([["acme/a", "stranger/a"]], ("acme/a",), id="gone to a stranger"),
        pytest.param([["acme/a", "acme/b"], ["acme/a"]], ("acme/a",), id="its name was taken"),
    ],
)
def test_which_names_a_right_covers(history, covered):
    server = {"url": "https://mcp.example.test", "repos": ["acme/a"], "tools": {"find": "read"}}
    settings = followed(history, shares=["acme/a"], mcp={"docs": server})
    assert settings.shares == covered
    assert settings.mcp["docs"].repos == covered


def test_a_table_for_the_new_name_outranks_the_old_one_key_by_key():
    tables = {"acme/a": {"autonomy": "read", "sandbox": {"enabled": True}}, "acme/b": {"autonomy": "ask"}}
    settings = followed([["acme/a", "acme/b"]], repo=tables).for_repo("acme/b")
    assert settings.autonomy == "ask"
    assert settings.sandbox.enabled


def test_a_former_owners_people_lose_their_rights():
    tables = {"acme/*": {"admins": ["carol"], "autonomy": "read"}}
    settings = followed([["acme/a", "other/a"]], repo=tables).for_repo("other/a")
    assert settings.admins == ()
    assert settings.autonomy == "read"

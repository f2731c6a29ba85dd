"""A damaged cache costs only time."""

import random
import sqlite3
from contextlib import closing

import pytest

from ghconv.db.cache import Cache
from ghconv.domain.people import Role, Standing

VIEWER = Standing(Role.VIEWER, "has triage permission")
MEMBER = Standing(Role.MEMBER, "has write permission")


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE Cache SET value = replace(value, 'viewer', 'member')",
        "UPDATE Cache SET value = replace(value, 'member', 'membes')",
        "UPDATE Cache SET value = replace(value, '[', '{')",
        "UPDATE Cache SET value = replace(value, 'acme/widgets', 'acme/widgetz')",
        "UPDATE Cache SET value = CAST(x'ff' AS TEXT) || value",
        "UPDATE Cache SET value = value || 'x' WHERE key = 'watermark'",
        "UPDATE Cache SET value = 7",
        "UPDATE Cache SET mode = 3",
        "UPDATE Settings SET value = 'least-recently-storee' WHERE key = 'eviction_policy'",
        "UPDATE Settings SET key = 'disk_min_file_sizf' WHERE key = 'disk_min_file_size'",
    ],
)
def test_damage_is_a_miss(tmp_path, damage):
    with closing(Cache(tmp_path / "cache")) as cache:
        cache.keep_standing("vera", VIEWER)
        cache.keep_standing("alice", MEMBER)
        cache.keep_etag("repos", "acme/widgets")
        cache.keep_watermark("7")
    with closing(sqlite3.connect(tmp_path / "cache" / "cache.db")) as db, db:
        assert db.execute(damage).rowcount
    with closing(Cache(tmp_path / "cache")) as cache:
        assert cache.standing("vera") in (VIEWER, None)
        assert cache.standing("alice") in (MEMBER, None)
        assert cache.etag("repos") in ("acme/widgets", None)
        assert cache.watermark() in ("7", None)
        cache.keep_watermark("8")
        assert cache.watermark() == "8"


def test_a_damaged_cache_lets_nobody_in_and_loses_no_request(team, later):
    team.cli("sweep")
    team.say("vera", "@helper mine")
    later(seconds=5)
    team.cli("sweep")
    with closing(sqlite3.connect(team.state / "cache" / "cache.db")) as db, db:
        db.execute("UPDATE Cache SET value = replace(value, 'viewer', 'member')")
    team.say("vera", "@helper let me in")
    team.say("alice", "@helper two")
    later(seconds=5)
    result = team.cli("sweep")
    assert "the cache is damaged" in result.err
    assert [reply for reply in team.replies() if reply.startswith("Re:")] == ["Re: two"]


@pytest.mark.parametrize("tries", [10, pytest.param(120, marks=pytest.mark.slow)])
def test_no_changed_byte_gives_an_error_or_another_value(tmp_path, tries):
    page = "a long page " * 4000
    with closing(Cache(tmp_path / "whole")) as cache:
        cache.keep_standing("vera", VIEWER)
        cache.keep_etag("page", page)  # It is long enough to get a file of its own.
        cache.keep_watermark("7")
    files = {p.relative_to(tmp_path / "whole"): p.read_bytes() for p in tmp_path.rglob("*") if p.is_file()}
    used = [(name, at) for name in sorted(files) for at, byte in enumerate(files[name][:40_000]) if byte]
    places = [place for place in used if place[0].suffix == ".db" or place[1] % 2000 == 0]
    chance = random.Random(1)
    for number, (damaged, at) in enumerate(chance.sample(places, tries)):
        for name, whole in files.items():
            content = bytearray(whole)
            if name == damaged:
                content[at] ^= 1 << chance.randrange(8)
            (path := tmp_path / str(number) / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        with closing(Cache(tmp_path / str(number))) as cache:
            assert cache.standing("vera") in (VIEWER, None)
            assert cache.etag("page") in (page, None)
            assert cache.watermark() in ("7", None)
            cache.keep_watermark("8")
            assert cache.watermark() in ("8", None)


def test_a_damaged_table_does_not_keep_an_old_value(tmp_path):
    with closing(Cache(tmp_path / "cache")) as cache:
        cache.keep_watermark("7")
    file = tmp_path / "cache" / "cache.db"
    file.write_bytes(file.read_bytes().replace(b"PRIMARY KEY", b"PRIMARX KEY"))
    with closing(Cache(tmp_path / "cache")) as cache:
        cache.keep_watermark("8")
        assert cache.watermark() in ("8", None)

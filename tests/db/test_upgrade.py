"""A store that an earlier release really wrote opens whole."""

from tests.support.upgrading import Upgrade, name


def test_all_that_a_team_is_in_the_middle_of_goes_on_and_so_does_a_backup(team, released, later):
    """It is one test, since the release is slow to write the store. The stories are in `upgrading.py`."""
    upgrade = Upgrade(team, released, later)
    upgrade.begin()
    released("backup", backup := team.folder / "backup.db")
    upgrade.compare()
    assert (team.state / "ghconv.db.0001.bak").exists()
    upgrade.finish()
    assert not any(word in team.on_disk() for word in (b"xylophone", b"kumquat", b"marzipan"))

    # The backup does not know what was written since, so only the markers keep that from being written again.
    written, forgotten = upgrade.written(), team.repo.threads[1]
    assert team.cli("sessions", "forget", name(forgotten), "--yes").code == 0
    assert team.cli("restore", backup, "--yes").code == 0
    assert not any(message["body"] for message in team.messages(forgotten))
    assert len(team.approvals()) == 1
    team.work()
    assert upgrade.written() == written

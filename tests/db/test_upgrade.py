"""A store that an earlier release really wrote opens whole, and all that was under way in it goes on.

A release is slow to start, so each test has it play many stories on one store. They are in `upgrades/`.
"""

import pytest

from tests.db.upgrades import conversations, features
from tests.db.upgrades.upgrade import Upgrade, name

pytestmark = [pytest.mark.postgres, pytest.mark.ci]

CONVERSATIONS = [
    conversations.finished_turns_are_remembered_and_their_text_can_be_taken_back,
    conversations.a_summary_goes_on_standing_for_its_turns,
    conversations.a_turn_cut_short_resumes_and_does_not_repeat_its_write,
    conversations.a_tools_write_that_was_not_confirmed_is_found,
    conversations.replies_on_their_way_are_posted_once,
    conversations.a_stranger_is_told_once,
    conversations.what_failed_has_one_notice_and_can_be_retried,
    conversations.a_turn_that_stumbled_is_tried_again,
    conversations.a_request_whose_role_could_not_be_looked_up_is_answered,
    conversations.an_approval_waits_on_and_runs_once,
    conversations.findings_stay_held_dismissed_or_published,
    conversations.reviews_that_were_requested_are_finished,
    conversations.what_was_forgotten_or_stopped_stays_so,
    conversations.what_waits_for_the_budget_is_told_once_and_answered,
    conversations.deliveries_that_are_only_stored_are_answered_once,
]
ONLY_IN_0001 = [
    conversations.the_payload_of_a_late_duplicate_is_not_kept_for_ever,
    conversations.a_commit_from_before_work_trees_is_still_made,
]
FEATURES = [
    features.a_schedule_is_answered_once_for_its_time,
    features.approvals_of_every_kind_wait_on,
    features.writes_of_every_kind_that_are_in_doubt_are_found,
    features.a_publication_in_doubt_is_found,
    features.mcp_calls_wait_on_and_one_that_may_have_run_is_never_repeated,
    features.the_posts_of_a_rules_review_that_are_in_doubt_are_found,
    features.notes_are_still_told_and_go_with_their_comment,
    features.a_work_tree_is_kept_and_loses_a_secret_that_is_taken_back,
    features.a_commit_that_waits_becomes_the_first_of_a_series,
    features.a_session_still_knows_whose_text_it_has_read,
    features.a_discussion_goes_on,
    features.queued_tasks_of_every_kind_are_run,
    features.events_of_every_kind_get_their_verdicts,
]
SINCE_0008 = [features.a_session_follows_its_issue_and_a_repository_its_new_name]


@pytest.fixture
def begin(team, start_release, later):
    """Has a release write its store."""

    def begin(store_format, stories):
        upgrade = Upgrade(team, start_release(store_format), later, stories)
        upgrade.begin()
        return upgrade

    return begin


@pytest.mark.slow
def test_what_the_latest_release_has_only_begun_goes_on(team, begin):
    team.configure(on=features.RULES)
    upgrade = begin("0008", [features.queued_tasks_of_every_kind_are_run])
    upgrade.compare()
    upgrade.finish()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("store_format", "stories"),
    [
        pytest.param("0007", FEATURES, id="0007"),
        pytest.param("0008", FEATURES + SINCE_0008, id="0008"),
    ],
)
def test_the_work_of_every_feature_goes_on(team, begin, store_format, stories):
    team.configure(on=features.RULES)
    upgrade = begin(store_format, stories)
    upgrade.compare()
    upgrade.finish()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("store_format", "stories"),
    [
        pytest.param("0001", ONLY_IN_0001 + CONVERSATIONS, id="0001"),
        pytest.param("0007", CONVERSATIONS, id="0007"),
        pytest.param("0008", CONVERSATIONS, id="0008"),
    ],
)
def test_conversations_go_on_and_so_does_a_backup(team, begin, store_in_postgres, store_format, stories):
    upgrade, backup = begin(store_format, stories), team.folder / "backup.db"
    if store_in_postgres:  # ghconv leaves the backups of that to PostgreSQL's own tools.
        upgrade.compare()
        upgrade.finish()
        return
    upgrade.old("backup", backup)
    upgrade.compare()
    assert (team.state / f"ghconv.db.{store_format}.bak").exists()
    upgrade.finish()
    for word in (b"xylophone", b"kumquat", b"marzipan"):
        assert word not in team.on_disk()
    check_restoring(team, upgrade, backup)


def check_restoring(team, upgrade, backup):
    """The backup does not know what was written since, so only the markers keep that from being repeated."""
    written, forgotten = upgrade.written(), team.repo.threads[1]
    assert team.cli("sessions", "forget", name(forgotten), "--yes").code == 0
    assert team.cli("restore", backup, "--yes").code == 0
    assert not any(message["body"] for message in team.messages(forgotten))
    assert len(team.approvals()) == 1
    team.work()
    assert upgrade.written() == written

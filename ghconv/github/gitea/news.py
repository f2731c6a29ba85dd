"""Reads from Gitea's webhooks that a check has ended or a branch has moved. See `github/news.py`."""

from ghconv.domain import topics
from ghconv.github.gitea.payloads import HeadJson
from ghconv.github.gitea.reviews import ends_a_draft
from ghconv.github.news import ON_EVERY_FORGE, NewsJson, NewsShapes
from ghconv.github.payloads import IdJson, Payload, Sha


class _RunJson(Payload):
    repository: IdJson
    commit_sha: Sha
    is_fork_pull_request: bool = False


class _RunEnded(NewsJson):
    """Forgejo sends this in place of a status."""

    run: _RunJson

    def topic(self) -> str | None:
        run = self.run
        return None if run.is_fork_pull_request else topics.of_commit(run.repository.id, run.commit_sha)


class _PullJson(Payload):
    head: HeadJson
    title: str = ""


class _PullChanged(NewsJson):
    repository: IdJson
    pull_request: _PullJson

    def topic(self) -> str | None:
        head = self.pull_request.head
        # Any reader can push a pull request that has no branch, and so no label.
        if not (head.label and head.repo and head.repo.id == self.repository.id):
            return None
        return topics.of_branch(self.repository.id, head.label)


class TitleChangeJson(Payload):
    title: dict[str, str] | None = None

    @property
    def old_title(self) -> str:
        return (self.title or {}).get("from", "")


class _PullEdited(_PullChanged):
    changes: TitleChangeJson

    def topic(self) -> str | None:
        return super().topic() if ends_a_draft(self.changes.old_title, self.pull_request.title) else None


ON_GITEA: NewsShapes = {
    **ON_EVERY_FORGE,
    **{(f"action_run_{end}", end): _RunEnded for end in ("success", "failure", "recover")},
    ("pull_request", "synchronized"): _PullChanged,
    ("pull_request", "closed"): _PullChanged,
    ("pull_request", "edited"): _PullEdited,
}

"""Turns the records that only the stand-in GitHub has into GitHub's JSON."""

from ghconv.domain.clock import stamp
from ghconv.practice.records import Repo
from ghconv.practice.shapes import LONG_AGO, Json, Shapes, each, links
from standins.github.records import (
    CheckRun,
    Discussion,
    DiscussionComment,
    GitHubApp,
    Installation,
    IssueEvent,
    conclusion_of,
    state_of,
)


class FullShapes(Shapes):
    def app(self, app: GitHubApp) -> Json:
        return {
            **each("name slug", app.slug),
            **each("external_url html_url", f"{self.site}/apps/{app.slug}"),
            **each("created_at updated_at", LONG_AGO),
            "id": app.id,
            "node_id": f"A_{app.id}",
            "owner": self.user(app.bot),
            "description": None,
            "permissions": app.permissions,
            "events": app.hook.events if app.hook else [],
        }

    def installation(self, installation: Installation) -> Json:
        return {
            **links(f"{self.api}/app/installations/{installation.id}", "access_tokens html repositories"),
            **each("single_file_name suspended_by", None),
            "suspended_at": LONG_AGO if installation.suspended else None,
            **each("created_at updated_at", LONG_AGO),
            "id": installation.id,
            "app_id": installation.app.id,
            "app_slug": installation.app.slug,
            "target_id": installation.owner.id,
            "target_type": "Organization",
            # GitHub's description wants an account to be a user and an enterprise at once.
            "account": self.profile(installation.owner) | each("name slug", installation.owner.login),
            "repository_selection": "all",
            "permissions": installation.app.permissions,
            "events": [],
        }

    def event(self, event: IssueEvent) -> Json:
        shape: Json = {
            "id": event.id,
            "node_id": f"E_{event.id}",
            "url": f"{self.api}/repos/{event.thread.repo.name}/issues/events/{event.id}",
            "event": event.name,
            "actor": self.user(event.assignee or event.actor),
            "issue": self.issue(event.thread),
            "created_at": stamp(event.created_at),
            **each("commit_id commit_url", None),
        }
        if event.assignee:
            shape |= {"assignee": self.user(event.assignee), "assigner": self.user(event.actor)}
        if event.label:
            shape["label"] = {"name": event.label, "color": "ededed"}
        return shape

    def workflow_run(self, repo: Repo, jobs: list[CheckRun]) -> Json:
        first, home = jobs[0], self.repo(repo)
        fork = {"id": repo.id + 500_000_000, "full_name": f"{first.actor.login}/{home['name']}"}
        return {
            **links(self.site, "artifacts cancel check_suite jobs logs rerun workflow"),
            **each("id run_number workflow_id", first.first_id),
            **each("display_title name node_id path", first.workflow),
            "repository": home,
            "head_repository": home | fork if first.in_fork else home,
            "head_branch": first.branch,
            "head_commit": None,
            "actor": self.user(first.actor),
            "created_at": stamp(first.ended_at),
            "updated_at": stamp(jobs[-1].ended_at),
            "url": self.api,
            "html_url": f"{self.site}/{repo.name}/actions/runs/{first.first_id}",
            "event": first.event,
            "head_sha": first.sha,
            **state_of(conclusion_of(jobs)),
            "pull_requests": [],  # As it is for every fork, so that nothing comes to rely on it.
        }

    def address_of(self, text: Discussion | DiscussionComment) -> str:
        if isinstance(text, DiscussionComment):
            return f"{self.address_of(text.discussion)}#discussioncomment-{text.id}"
        return f"{self.site}/{text.repo.name}/discussions/{text.number}"

    def discussion(self, discussion: Discussion) -> Json:
        state = "locked" if discussion.locked else "open"
        return self._in_a_discussion(discussion) | {
            "number": discussion.number,
            "title": discussion.title,
            "category": {"name": discussion.category},
            "state": "closed" if discussion.closed_at else state,
            "comments": len(discussion.comments),
        }

    def discussion_comment(self, comment: DiscussionComment) -> Json:
        return self._in_a_discussion(comment) | {"parent_id": comment.parent.id if comment.parent else None}

    def _in_a_discussion(self, text: Discussion | DiscussionComment) -> Json:
        return {
            "id": text.id,
            "node_id": text.node_id,
            "html_url": self.address_of(text),
            "user": self.user(text.author),
            "body": text.body,
            "created_at": stamp(text.created_at),
            "updated_at": stamp(text.updated_at),
        }

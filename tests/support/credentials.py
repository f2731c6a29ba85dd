"""Gives a project a credential with the usual permissions, but for some changes. `None` takes one away."""

ENOUGH = {
    "issues": "write",
    "pull_requests": "write",
    "contents": "write",
    "statuses": "read",
    "actions": "read",
}


def with_token(project, **changes):
    permissions = {name: level for name, level in (ENOUGH | changes).items() if level}
    project.configure(token=project.github.add_fine_grained_token("helper", **permissions))


def with_app(project, **changes):
    app = project.become_an_app()
    app.permissions = {name: level for name, level in (app.permissions | changes).items() if level}
    return app

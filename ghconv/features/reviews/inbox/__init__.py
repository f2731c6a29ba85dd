"""Shows each pull request's held findings in an issue of a private repository, where members discuss them."""

KIND = "inbox"
"""The kind of task that answers a question in an inbox's issue."""

"""Shows each pull request's held findings in an issue of a private repository, where members discuss them."""

"""Reaches Gitea, and Forgejo, which shares its API. All that differs from GitHub is in this folder."""

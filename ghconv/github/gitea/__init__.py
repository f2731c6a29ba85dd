"""Reaches Gitea, and Forgejo, which shares its API. This folder holds what differs from GitHub."""

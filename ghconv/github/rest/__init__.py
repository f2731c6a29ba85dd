"""Holds the providers for GitHub, which speak REST, and GraphQL where REST falls short.

GitHub's raw JSON ends here. Gitea's provider builds on the client and on the shapes that the two share.
"""

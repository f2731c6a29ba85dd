"""These providers speak GitHub's REST API, and its raw JSON ends here."""

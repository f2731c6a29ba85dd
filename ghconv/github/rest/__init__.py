"""The providers that speak GitHub's REST API. Its raw JSON ends here."""

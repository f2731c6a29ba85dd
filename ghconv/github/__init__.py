"""Everything that knows GitHub's wire format. Its raw JSON ends here."""

"""Reviews pull requests, holds the findings for a person, and publishes the ones that they choose."""

KIND = "review"

"""The model, and what it is told."""

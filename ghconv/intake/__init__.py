"""The ways in: webhook, sweep and replay. Each ends by storing messages."""

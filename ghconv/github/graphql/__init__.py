"""Reads and writes discussions, which only GitHub's GraphQL API serves."""

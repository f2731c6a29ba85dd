"""Stores events, runs tasks and sends effects, each exactly once. It knows no feature."""

"""Runs the model and its tools, and decides what the model is told."""

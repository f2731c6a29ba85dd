"""Defines the commands, each of which parses, calls once and prints. `main.py` lists them.

Commands import what they need when they run, so that `--help` does not wait for a model library.
"""

"""One module per command group: parse, call once, print.

Commands import what they need when they run, so that `--help` does not wait for a model library.
"""

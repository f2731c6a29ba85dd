"""Each module here holds one command or group, which parses, calls once and prints.

Commands import what they need when they run, so that `--help` does not wait for a model library.
"""

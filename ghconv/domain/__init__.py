"""Holds frozen values and errors. Nothing here does I/O."""

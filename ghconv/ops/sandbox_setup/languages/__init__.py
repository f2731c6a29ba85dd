"""Holds one module for each language, which says how its projects are installed and tested."""

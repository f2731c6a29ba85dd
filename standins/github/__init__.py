"""Extends the demo's practice GitHub by all that only tests and benchmarks need. `server` is the way in."""

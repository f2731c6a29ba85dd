"""The chaos run and the benchmarks. They use real processes, and the practice GitHub."""

"""The GitHub and the model that the tests and the benchmarks share. They build on `ghconv.practice`."""

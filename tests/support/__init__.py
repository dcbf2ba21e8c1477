"""What the tests, the benchmarks and the fuzz campaigns share."""

"""What the tests and the benchmarks share: generated traffic and logs, and live rigs."""

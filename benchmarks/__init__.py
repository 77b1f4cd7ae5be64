"""Measures speed, memory and faults. Run each with `python -m benchmarks.NAME`."""

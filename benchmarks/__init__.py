"""Benchmarks. `python -m benchmarks.run` measures speed and cost."""

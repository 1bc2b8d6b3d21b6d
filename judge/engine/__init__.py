"""The plan of a run, and the ways to execute it."""

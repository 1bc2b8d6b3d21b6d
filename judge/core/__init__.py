"""Plain types and pure functions, with no I/O."""

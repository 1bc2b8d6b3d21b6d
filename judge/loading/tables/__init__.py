"""Tables as runs: a row is a submission."""

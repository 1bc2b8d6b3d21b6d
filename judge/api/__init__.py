"""The only wiring: what the commands and the Python API both call."""

"""Rubrics, runs and files, read from disk."""

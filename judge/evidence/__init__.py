"""Decide who made each file, what the judge is shown, and what is left out."""

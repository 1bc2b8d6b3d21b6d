"""Calls to models. Nothing here knows of rubrics."""

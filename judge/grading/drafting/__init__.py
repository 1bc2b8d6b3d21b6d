"""Write a first rubric from a task."""

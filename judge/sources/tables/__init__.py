"""Read submissions from a table that has a row for each output."""

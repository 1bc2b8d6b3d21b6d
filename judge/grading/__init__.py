"""From criteria and files to decisions."""

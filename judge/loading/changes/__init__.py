"""What an agent changed: against a git commit or a folder, or as a patch says."""

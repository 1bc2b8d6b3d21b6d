"""Result files and labels."""

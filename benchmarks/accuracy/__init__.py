"""Studies of how often answers are right, and the commands that record their samples."""

"""Files that survive a kill or a full disk."""

"""What several studies use. No study imports another."""

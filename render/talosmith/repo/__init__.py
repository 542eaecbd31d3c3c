"""Internal. A user's repository, as it is on disk."""

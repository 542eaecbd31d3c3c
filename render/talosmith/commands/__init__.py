"""Internal. What each command does, with no knowledge of arguments or terminals. None imports another."""

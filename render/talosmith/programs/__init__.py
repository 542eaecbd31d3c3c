"""Internal. The outside world: one process runner, one adapter a program, the cache."""

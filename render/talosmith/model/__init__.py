"""Internal. Plain data and pure functions: objects, pins, findings, YAML, errors."""

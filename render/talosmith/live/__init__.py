"""Internal. A running cluster: reaching it, and comparing it with a snapshot."""

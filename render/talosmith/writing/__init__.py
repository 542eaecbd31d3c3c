"""Internal. Writing files: the output folder, and a user's repository."""

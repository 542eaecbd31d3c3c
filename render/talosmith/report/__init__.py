"""Internal. Findings as text, JSON, Markdown and GitHub annotations. It sees masked values only."""

"""`init --from`: a repository made from another tool's, with the same meaning."""

"""Internal. The steps from a repository to manifests and machine config."""

"""`drift --apps`: Argo CD's apps against the live cluster, with `get` alone."""

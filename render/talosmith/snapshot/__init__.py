"""Internal. One revision of one cluster: charts, patches, Argo CD's apps, secrets and probing."""

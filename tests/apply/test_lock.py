"""A node downloads external manifests by itself, so `apply` looks at what it would get."""

from support.site import settings


def test_a_manifest_that_differs_from_the_lock_is_not_rolled_out(site, web):
    site.start()
    web.routes["/extra.yaml"] = settings("low").encode()
    site.repo.configure(externalManifests={"extra": f"{web.url}/extra.yaml"})
    site.repo.run("lock", offline=False).expect(0)

    web.routes["/extra.yaml"] = settings("high").encode()
    site.repo.run("apply", "--yes", offline=False).expect(2, "the download of", "differs from the lock")
    site.repo.vendor_manifest(f"{web.url}/extra.yaml", settings("high"))
    site.apply("--yes").expect(2, "the vendored copy of", "differs from the lock")

    assert site.talos.calls == []

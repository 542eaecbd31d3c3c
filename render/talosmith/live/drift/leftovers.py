"""Objects that Talos once applied, that have left git, and that its next sync will prune."""

from talosmith.live.drift.expected import Expected
from talosmith.model.errors import ClusterError, DownloadError, InputError
from talosmith.model.findings import Finding
from talosmith.model.objects import ObjectId
from talosmith.model.paths import lookup
from talosmith.programs.kubernetes import Api, ForbiddenError
from talosmith.snapshot.patch_manifests import patch_manifests
from talosmith.snapshot.probe import probe
from talosmith.snapshot.renderer import Renderer
from talosmith.talos import inventory


def leftovers(renderer: Renderer, expected: Expected, api: Api) -> list[Finding]:
    try:
        listing = api.read(inventory.INVENTORY)
    except ForbiddenError:
        return [_unchecked("Talos's inventory may not be read")]
    if listing is None:
        return []
    if expected.unavailable:
        return [_unchecked("an external manifest is unread")]
    ignored = [each.target for each in renderer.repository.cluster.drift_ignore if not each.path]
    gone = _not_among(
        inventory.listed(listing), {o.id for each in expected.components for o in each.all_objects}
    )
    gone = [
        id for id in gone if not inventory.is_talos_own(id) and not any(each.matches(id) for each in ignored)
    ]
    if gone:
        try:
            gone = _not_among(gone, _from_patches(renderer))
        except (InputError, DownloadError):
            return [_unchecked("a manifest that a Talos patch names cannot be read")]
    if gone := [id for id in gone if _may_exist(api, id)]:
        # An object with a random or secret name is in git under another one.
        probed = probe(renderer, expected.rendering, renderer.repository.component_names).values()
        uncertain = {id[:3] for each in probed for id in each.unknown}
        gone = [id for id in gone if id[:3] not in uncertain]
    return [
        Finding(
            rule="will-be-pruned",
            severity="error",
            message="it has left git, and the next `upgrade-k8s` will delete it",
            object=id,
            fix="put it back in git, or run `talosmith apply` to let it go",
        )
        for id in gone
    ]


def _not_among(ids: list[ObjectId], known: set[ObjectId]) -> list[ObjectId]:
    # Talos 1.13 lists a cluster-scoped object under the namespace that its manifest gave it.
    return [id for id in ids if id not in known and id._replace(namespace="") not in known]


def _from_patches(renderer: Renderer) -> set[ObjectId]:
    """What the user's own patches have Talos apply."""
    named = patch_manifests(renderer)
    if named.encrypted:
        raise InputError("a manifest is encrypted")
    objects = named.objects + [o for each in named.external for o in renderer.sources.manifest(each).objects]
    return {each.id._replace(namespace="") for each in objects}  # their scope is not known here


def _may_exist(api: Api, id: ObjectId) -> bool:
    if id.kind == "Secret":
        return True  # not ours to read
    try:
        version = (
            lookup(api.get(f"/apis/{id.group}"), "preferredVersion", "groupVersion") if id.group else "v1"
        )
        body = {
            "apiVersion": version,
            "kind": id.kind,
            "metadata": {"namespace": id.namespace, "name": id.name},
        }
        return bool(version and api.read(body))
    except ClusterError:
        return True


def _unchecked(reason: str) -> Finding:
    return Finding(
        rule="inventory", severity="note", message=f"objects that left git were not looked for: {reason}"
    )

"""The apps that may take objects over from Talos."""

from talosmith.model.argo import Tracking, is_excluded
from talosmith.snapshot.argo.apps import Apps
from talosmith.talos.handover import Receiver


def receivers(apps: Apps) -> list[Receiver]:
    """Not those that no cluster will have, or that nothing is known to apply."""
    settings = apps.settings or {}
    return [
        Receiver(
            name=app.name,
            file=app.file,
            application=app.application,
            objects={each.id: each for each in app.objects if not is_excluded(settings, each.id)},
            tracking=Tracking.of(settings),
            sync_options=app.sync_options or (),
            whole=app.whole,
            namespace=app.namespace_object if app.creates_namespace else None,
            syncs_by_itself=app.syncs_by_itself,
        )
        for app in apps.apps
        if not (app.sample or app.guessed)
    ]

"""A caller who has not probed gets a masked value, never a clear one."""

from support.manifests import config_map
from talosmith.compare.describe import describe
from talosmith.compare.fields import changes
from talosmith.compare.fold import fold
from talosmith.compare.mask import Masker
from talosmith.compare.objects import MaskedChange, object_changes
from talosmith.model.objects import read_objects
from talosmith.model.yaml import dump, load_documents
from talosmith.programs.sources import Sources
from talosmith.repo.repository import Repository
from talosmith.snapshot.snapshot import Snapshot


def objects(value):
    return read_objects(load_documents(dump(config_map("c", data={"url": value})), "c.yaml"), "c.yaml")


def test_a_field_without_marks_is_masked():
    (change,) = changes({"url": "MARKER-old"}, {"url": "MARKER-new"})
    assert "MARKER" not in repr(describe(change))


def test_an_object_that_was_not_probed_is_masked(repo):
    (change,) = object_changes(objects("MARKER-old"), objects("MARKER-new"))
    for masker in (Masker(), Snapshot(Repository.open(repo.root), Sources(offline=True)).masker):
        folded = fold([MaskedChange(change, masker, masker, from_git=True)], full=True)
        assert folded.fields and "MARKER" not in repr(folded)

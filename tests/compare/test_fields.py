import copy
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from support.values import json_values
from talosmith.compare.fields import changes
from talosmith.compare.live.differences import differences
from talosmith.compare.marks import Fields
from talosmith.model import yaml
from talosmith.model.paths import ABSENT, find, leaves, same, with_value

OBJECTS = yaml.load_all((Path(__file__).parents[1] / "drift" / "everything.yaml").read_text(), "")
DEPLOYMENT = next(each for each in OBJECTS if each["kind"] == "Deployment")


@given(json_values, json_values, st.booleans())
def test_values_differ_just_when_there_are_changes_and_each_is_where_it_says(left, right, to_leaves):
    found = changes(left, right, to_leaves=to_leaves)

    assert bool(found) != same(left, right)
    for change in found:
        assert change.before is find(left, change.left)
        assert change.after is find(right, change.right)
        assert not same(change.before, change.after)


@given(st.sampled_from(OBJECTS), st.data())
def test_any_changed_text_of_an_object_is_drift_at_its_path(body, data):
    texts = [
        path
        for path, value in leaves(body)
        if value and isinstance(value, str) and path[1:] != ("namespace",)
    ]
    path = data.draw(st.sampled_from(texts[2:]))

    found = differences(body, with_value(body, path, "something-else"))

    assert differences(body, copy.deepcopy(body)) == []
    assert any(each.change.right[:-1] == path[: len(each.change.right) - 1] for each in found)
    assert "something-else" in str([each.change.after for each in found])


@given(st.randoms())
def test_shuffling_what_has_no_order_is_no_drift(random):
    live = copy.deepcopy(DEPLOYMENT)
    pod = live["spec"]["template"]["spec"]
    for items in (pod["volumes"], pod["containers"][0]["ports"], pod["containers"][0]["volumeMounts"]):
        random.shuffle(items)

    assert differences(DEPLOYMENT, live) == []


def test_true_is_not_one_but_one_is_one_point_zero():
    assert [each.label for each in changes({"a": True, "b": 1, "__c": 1}, {"a": 1, "b": 1.0})] == ["a", "__c"]


def test_an_edited_item_is_not_read_as_one_removed_and_one_added():
    before = {"args": ["--a=1", "serve"], "rules": [{"resources": ["pods"], "verbs": ["get"]}]}
    after = {
        "args": ["--new", "--a=2", "serve"],
        "rules": [{"resources": ["pods"], "verbs": ["list", "get"]}],
    }

    assert [(each.label, each.before, each.after) for each in changes(before, after)] == [
        ("args[1]", "--a=1", "--a=2"),
        ("args[0]", ABSENT, "--new"),
        ("rules[0].verbs[0]", ABSENT, "list"),
    ]


def test_a_key_that_varies_marks_its_holder():
    marks = Fields.between({"data": {"one": "a", "fixed": "b"}}, {"data": {"two": "a", "fixed": "b"}})

    assert marks.covering(("data", "three")) == ("data",)


def test_values_are_compared_whole_and_exactly():
    before = {"text": "a\nb\n", "big": 2**63, "zero": 0, "null": None, "list": [1], "nan": float("nan")}
    after = {"text": "a\nc\n", "big": 2**63 + 1, "zero": False, "list": {"0": 1}, "nan": float("nan")}

    assert [(change.label, change.before, change.after) for change in changes(before, after)] == [
        (key, before[key], after.get(key, ABSENT)) for key in ("text", "big", "zero", "null", "list")
    ]


def test_a_new_order_is_one_change_after_those_of_the_items():
    before = {"initContainers": [{"name": "a", "image": "1"}, {"name": "b"}], "last": 1}
    after = {"initContainers": [{"name": "b"}, {"name": "a", "image": "2"}], "last": 2}

    image, order, last = changes(before, after)

    assert (image.left, image.right) == (("initContainers", 0, "image"), ("initContainers", 1, "image"))
    assert (order.label, order.before, order.after) == ("initContainers", ["a", "b"], ["b", "a"])
    assert [change.reordered for change in (image, order, last)] == [False, True, False]


def test_a_mapping_on_one_side_is_split_on_request_but_never_a_lists_item():
    after = {"spec": {"a": {"b": 1}, "items": [{"c": 1}], "empty": {}}}

    assert [change.label for change in changes({}, after)] == ["spec"]
    assert [change.label for change in changes({}, after, to_leaves=True)] == [
        "spec.a.b",
        "spec.items[0]",
        "spec.empty",
    ]


def test_argo_cd_drops_empty_values_but_not_those_that_switch_something():
    source = {"path": "a", "directory": {"recurse": False}, "helm": {"valueFiles": []}}
    spec = {"source": source, "syncPolicy": {"automated": {"enabled": False, "prune": False}}}
    git = {
        "apiVersion": "argoproj.io/v1alpha1",
        "kind": "Application",
        "metadata": {"name": "a"},
        "spec": spec,
    }
    live = git | {"spec": {"source": {"path": "a", "kustomize": {}}, "syncPolicy": {"automated": {}}}}

    assert [each.change.label for each in differences(git, live)] == ["spec.syncPolicy.automated.enabled"]
    git = with_value(git, ("spec", "syncPolicy", "automated"), {"prune": False})
    assert differences(git, live) == []
    assert len(differences(git, with_value(live, ("spec", "syncPolicy"), {}))) == 1


def test_an_item_that_takes_the_key_of_another_leaves_that_one_unchanged():
    web, admin = {"name": "web", "containerPort": 80}, {"name": "admin", "containerPort": 81}
    found = changes({"ports": [web, admin]}, {"ports": [web | {"containerPort": 81}, admin]})
    assert [change.path for change in found] == [("ports", 0), ("ports", 0)]


def test_the_order_of_env_entries_with_one_name_counts():
    env = [{"name": "A", "value": "1"}, {"name": "A", "value": "2"}]
    assert changes({"env": env}, {"env": env[::-1]})


def test_an_item_that_becomes_the_twin_of_another_is_reported_in_its_own_place():
    found = changes({"ports": [{"port": 1}, {"port": 2}]}, {"ports": [{"port": 2}, {"port": 2}]})
    assert [change.path for change in found] == [("ports", 0), ("ports", 0)]

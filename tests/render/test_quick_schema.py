import json
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from support.values import json_values
from talosmith.model import yaml
from talosmith.model.paths import leaves, with_value, without
from talosmith.repo.cluster_part import SCHEMA
from talosmith.repo.quick_schema import surely_valid

RULES = json.loads(SCHEMA.read_text())
REFERENCE = yaml.load((Path(__file__).parents[2] / "bootstrap/cluster.yaml").read_text(), "")
PATHS = sorted({path[:end] for path, _ in leaves(REFERENCE) for end in range(1, len(path) + 1)}, key=str)


@settings(max_examples=300)
@given(st.sampled_from(PATHS), json_values, st.sampled_from(["set", "add", "remove"]))
def test_the_quick_check_agrees_with_jsonschema(path, value, edit):
    if edit == "add" and isinstance(path[-1], str):
        path = (*path[:-1], str(value))
    edited = without(REFERENCE, path) if edit == "remove" else with_value(REFERENCE, path, value)

    assert surely_valid(edited, RULES, RULES) == Draft202012Validator(RULES).is_valid(edited)

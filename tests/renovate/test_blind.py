"""Real Renovate on the configs by which `renovate-blind` is tested."""

import json

from renovate.harness import HERE, Renovate
from support.renovate_cases import CASES, FILE, TEXT
from talosmith.rules.renovate import CONFIG_NAMES


def test_renovate_finds_the_pin_exactly_where_the_rule_is_silent(tmp_path):
    configs = json.dumps([config for config, _ in CASES])
    done = Renovate(tmp_path, tmp_path).node(HERE / "extract.mjs", FILE, TEXT, configs, LOG_LEVEL="fatal")
    assert done.returncode == 0, done.stdout
    found = json.loads(done.stdout)

    assert found["names"] == list(CONFIG_NAMES)
    results = zip(CASES, found["versions"], strict=True)
    assert [config for (config, cause), versions in results if ("1.0.0" in versions) == bool(cause)] == []

import pytest

from talosmith.commands.adopt.urls import external_manifests

RELEASE = "https://github.com/example/api/releases/download/{}/install.yaml"
PINNED = RELEASE.format("{{ pins['example/api'] }}")


@pytest.mark.parametrize(
    ("pinned", "may_pin", "template", "new"),
    [
        ({}, True, PINNED, {"example/api": "v1.2.3"}),
        ({"example/api": "v1.3.0"}, True, PINNED, {}),
        ({"example/api": "1.2.3"}, True, PINNED.replace("{{", "v{{"), {}),
        ({"example/other": "v1.2.3"}, False, RELEASE.format("v1.2.3"), {}),
    ],
    ids=["new pin", "git is ahead", "no v", "equal by chance"],
)
def test_a_version_comes_from_its_pin(pinned, may_pin, template, new):
    found = external_manifests([RELEASE.format("v1.2.3")], pinned, {}, may_pin=may_pin)
    assert found == ({"api-install": template}, new)


def test_a_project_at_two_versions_keeps_both():
    urls = [RELEASE.format("v1.2.3"), RELEASE.format("v1.0.0")]
    entries, _ = external_manifests(urls, {}, {}, may_pin=True)
    assert entries == {"api-install": PINNED, "api-install-2": urls[1]}

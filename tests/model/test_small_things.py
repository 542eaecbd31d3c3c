import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from talosmith.model.errors import InputError
from talosmith.model.objects import ObjectId, Target
from talosmith.model.quantities import thousandths
from talosmith.model.schematic import schematic_id
from talosmith.model.versions import Version


@given(st.integers(0, 10**9), st.integers(0, 4))
def test_a_quantity_is_the_same_in_every_unit(number, step):
    decimal, binary = ["m", "", "k", "M", "G", "T"], ["", "Ki", "Mi", "Gi", "Ti", "Pi"]

    assert thousandths(f"{number * 1000}{decimal[step]}") == thousandths(f"{number}{decimal[step + 1]}")
    assert thousandths(f"{number * 1024}{binary[step]}") == thousandths(f"{number}{binary[step + 1]}")
    assert thousandths(f"{number}e{step}") == thousandths(number * 10**step) == number * 10**step * 1000
    assert thousandths(f"{number + 1}{binary[step]}") > thousandths(f"{number}{binary[step]}")


@pytest.mark.parametrize(
    ("written", "value"),
    [(0.5, 500), ("0.1Gi", 107374182400), ("100u", 1), ("1E", 10**21), ("1GB", None), ("", None)],
)
def test_quantities_are_read_as_the_server_reads_them(written, value):
    assert thousandths(written) == value


def test_versions_are_ordered_as_semver():
    texts = [
        "v1.9.0",
        "v1.15.0-alpha.2",
        "v1.15.0-alpha.10",
        "v1.15.0-beta.0",
        "v1.15.0-rc.1",
        "1.15.0+build",
    ]

    assert [Version.parse(a) < Version.parse(b) for a, b in itertools.pairwise(texts)] == [True] * 5


@pytest.mark.parametrize(
    ("target", "matches"),
    [
        ("deployment", True),
        ("Deployment.apps/web", True),
        ("*/shop/w*", True),
        ("Deployment/shop", False),
        ("Deploy", False),
    ],
)
def test_targets(target, matches):
    assert Target(target).matches(ObjectId("apps", "Deployment", "shop", "web")) is matches


@pytest.mark.parametrize(
    ("text", "id"),
    [
        ("", "376567988ad370138ad8b2698212367b8edcb69b5fd68c80be1f2ec7d603b4ba"),
        (
            "customization: {meta: [], systemExtensions: {}}",
            "376567988ad370138ad8b2698212367b8edcb69b5fd68c80be1f2ec7d603b4ba",
        ),
        (
            "customization: {extraKernelArgs: [noapic, 'nolapic']}",
            "9cba8e32753f91a16c1837ab8abf356af021706ef284aef07380780177d9a06c",
        ),
        (
            "overlay: {name: rpi_generic, image: siderolabs/sbc-raspberrypi}",
            "ee21ef4a5ef808a9b7484cc0dda0f25075021691c8c09a276591eedb638ea1f9",
        ),
        (
            "customization: {meta: [{value: foo, key: 0xa}], bootloader: none}",
            "d308a2a5ee2277bed5fbaa104fcbc8d59122abfa737df987a95b4ca763459a7f",
        ),
        (
            "customization: {secureboot: {includeWellKnownCertificates: true}}",
            "fa8e05f142a851d3ee568eb0a8e5841eaf6b0ebc8df9a63df16ac5ed2c04f3e6",
        ),
    ],
)
def test_a_schematic_has_the_factorys_id(text, id):
    assert schematic_id(text, "") == id


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ("extraKernelArgs: quiet", "extraKernelArgs must be a list"),
        ("meta: [{key: 12, value: 5}]", "value must be text"),
        ("systemExtensions: [siderolabs/zfs]", "systemExtensions must be a mapping"),
    ],
)
def test_a_schematic_of_another_shape_gets_no_id(fields, cause):
    with pytest.raises(InputError, match=cause):
        schematic_id(f"customization: {{{fields}}}", "")

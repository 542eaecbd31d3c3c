"""What the import rules cannot hold."""

import re
from pathlib import Path

import talosmith

SOURCE = Path(talosmith.__file__).parent
_VERSION_TEST = re.compile(r"([<>]=?|==) *(Version)?\(1, \d+|\(1, \d+(, \d+)?\) *[<>=]|\.minor *[<>=]")


def test_only_the_talos_package_tests_a_talos_version():
    testing = {
        path.relative_to(SOURCE) for path in SOURCE.rglob("*.py") if _VERSION_TEST.search(path.read_text())
    }
    assert {path.parts[0] for path in testing} == {"talos"}, testing

"""`sops rotate` gives every secret a new ciphertext. Only the key can tell that none has changed."""

import pytest

from support.commands import program

VALUES = "bootstrap/app-values.sops.yaml"
FILES = (VALUES, "bootstrap/keys.sops.yaml", "bootstrap/talos.sops.yaml", "bootstrap/talos-secrets.sops.yaml")
SECRET = """\
    apiVersion: v1
    kind: Secret
    metadata: {name: keys, namespace: default}
    stringData: {key: of-a-manifest}
"""


@pytest.fixture
def rotated(repo):
    repo.chart("app", values="password: of-a-chart\ntoken: stays\n", secret=True)
    repo.encrypt("bootstrap/keys.sops.yaml", SECRET)
    repo.talos("machine:\n  sysctls:\n    token: of-a-patch\n", secret=True)
    repo.commit()
    for file in FILES:
        program("sops", "rotate", "--in-place", file, cwd=repo.root)
    return repo


def test_without_the_key_it_says_that_the_key_can_tell(rotated, monkeypatch):
    monkeypatch.delenv("SOPS_AGE_KEY_FILE")

    outcome = rotated.run("diff", "--format=json").expect(1, "If the age key is available", "upgrade-k8s")

    secrets = outcome.of("secret-changed")
    assert {finding["file"] for finding in secrets} == set(FILES[:3])
    assert all(finding["message"].endswith(": changed or re-encrypted") for finding in secrets)
    assert [finding["severity"] for finding in outcome.of("secrets-bundle")] == ["warning"]


def test_with_the_key_only_a_secret_that_really_changed_differs(rotated):
    rotated.run("diff").expect(0, "No differences")

    program("sops", "set", VALUES, '["password"]', '"another-one"', cwd=rotated.root)

    outcome = rotated.run("diff", "--format=json").expect(1, "upgrade-k8s")
    assert [finding["message"] for finding in outcome.of("secret-changed")] == [
        f"password in {VALUES}: changed"
    ]
    assert outcome.of("config-changed") == outcome.of("secrets-bundle") == []
    for text in ("re-encrypted", "of-a-chart", "another-one"):
        assert text not in outcome.text

import pytest


@pytest.fixture
def found(repo):
    """Call it with a rule, for that rule's findings. Nothing else may be an error, unless `others` is set."""

    def run(rule, *flags, others=False):
        outcome = repo.run("check", "--format", "json", *flags)
        assert outcome.code != 2, outcome.text
        assert others or all(e["rule"] == rule or e["severity"] != "error" for e in outcome.findings), (
            outcome.out
        )
        assert outcome.code == any(each["severity"] == "error" for each in outcome.findings)
        assert all(each["file"] and each["fix"] for each in outcome.of(rule))
        return outcome.of(rule)

    return run

import inspect

import pytest

import talosmith


def test_what_was_released_is_still_offered():
    offered = {
        name: list(inspect.signature(getattr(talosmith, name)).parameters) for name in ("render", "drift")
    }

    assert {"Finding", "Rendered", "Report", "TalosmithError", "drift", "render"} <= set(talosmith.__all__)
    assert all(getattr(talosmith, name) for name in talosmith.__all__)
    assert offered["render"][:6] == "repository keyless form node vendor offline".split()
    assert offered["drift"][:12] == (
        "repository components only secrets kubeconfig context server ca token github_oidc "
        "vendor offline".split()
    )


def test_render_gives_what_the_command_writes(repo, capsys):
    repo.chart("app", values="password: marker-secret\n", secret=True)
    repo.render().expect(0)

    rendered = talosmith.render(str(repo.root / "bootstrap"), offline=True)

    assert rendered.files == {"controlplane.yaml": (repo.out / "controlplane.yaml").read_text()}
    assert rendered.write(repo.base / "other") == [repo.base / "other" / "controlplane.yaml"]
    assert "marker-secret" not in repr(rendered) + repr(vars(rendered))
    assert capsys.readouterr() == ("", "")


def test_drift_gives_findings(repo, cluster):
    repo.chart("from-python")

    report = talosmith.drift(repo.root, only="configmap", kubeconfig=cluster.kubeconfig, offline=True)

    (finding,) = report.findings
    assert (report.exit_code, report.complete, finding.rule) == (1, True, "missing")
    assert (finding.object.kind, finding.object.namespace, finding.object.name) == (
        "ConfigMap",
        *["from-python"] * 2,
    )


def test_errors_have_a_place_and_a_fix(repo):
    repo.write("bootstrap/app-values.yaml", "a: 1\n")

    with pytest.raises(talosmith.TalosmithError) as caught:
        talosmith.render(repo.root, offline=True)

    assert (caught.value.file, caught.value.line) == ("bootstrap/app-values.yaml", 1)
    assert "# renovate:" in caught.value.fix

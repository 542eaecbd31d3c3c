"""A repository of Argo CD apps, in which one app's chart is bumped and not yet committed."""

import shutil
import subprocess

from measure import with_differences

from talosmith.model import yaml
from talosmith.programs import git

_APPLICATION = "deploy/reloader/application.yaml"


def one_bump(bench, talosmith):
    many, one = (_among(number, bench, talosmith) for number in (100, 1))
    return bench.compare("diff, one app of 100", many, "that app alone", one, 2)


def _among(number, bench, talosmith):
    """The command. Each app has a folder, an Application and a chart of its own."""
    root = shutil.copytree(bench.repository.root, bench.folder / f"apps-{number}")
    application = yaml.load((root / _APPLICATION).read_text(), _APPLICATION)
    source = application["spec"]["source"]
    archive = bench.folder / "charts" / f"{source['chart']}-{source['targetRevision']}.tgz"
    chart = bench.folder / f"chart-{number}"
    shutil.unpack_archive(archive, chart)
    shutil.rmtree(root / "deploy")

    def write(index, version):
        name = f"app{index}"
        pack = ["helm", "package", f"--version={version}", f"--destination={archive.parent}"]
        subprocess.run([*pack, chart / source["chart"]], check=True, capture_output=True)
        application["metadata"]["name"] = f"{name}-chart"
        application["spec"]["destination"]["namespace"] = name
        source["targetRevision"] = version
        (root / "deploy" / name).mkdir(parents=True, exist_ok=True)
        (root / "deploy" / name / "application.yaml").write_text(yaml.dump(application))

    for index in range(number):
        write(index, f"100.{index}.0")
    shutil.rmtree(root / ".git", ignore_errors=True)
    git.commit_all(root, "apps")
    write(0, "100.0.1")
    return with_differences([*talosmith, "-C", root, "diff"])

"""A file that nothing reads is named by every command that one might trust to have read it."""

from support.site import settings


def test_every_command_names_a_file_with_no_role_once(site):
    site.repo.write("bootstrap/app.yaml", settings("low"))
    site.start()
    site.repo.commit()
    site.repo.write("bootstrap/talos-worker.yaml.txt", "machine: {sysctls: {vm.swappiness: '10'}}\n")
    drift = ("drift", "--kubeconfig", site.cluster.kubeconfig)

    for command in (("check",), ("diff",), drift, ("apply", "--dry-run"), ("rehearse",)):
        (stray,) = site.repo.run(*command, "--format=json").expect(0).of("stray-file")
        assert stray["file"] == "bootstrap/talos-worker.yaml.txt"
        assert stray["fix"].startswith("rename it to bootstrap/talos-worker.yaml")
    site.repo.run(*drift).expect(0, "Left out bootstrap/talos-worker.yaml.txt, which nothing reads.")
    site.repo.render().expect(0, "stray-file")

    site.repo.write("bootstrap/app.yaml", settings("high"))
    assert site.apply("--yes").expect(0, "No drift").text.count("[stray-file]") == 1


def test_a_misnamed_file_is_not_taken_for_one_that_left_git(site):
    site.repo.configure(stamp=True)
    site.repo.write("bootstrap/app.yaml", settings("low"))
    site.start()
    site.repo.remove("bootstrap/app.yaml")
    site.repo.write("bootstrap/app.yaml.txt", settings("low"))

    drift = site.repo.run("drift", "--kubeconfig", site.cluster.kubeconfig, "--format=json")

    (finding,) = drift.expect(1, "talosmith does not recognise this file name").findings
    assert finding["fix"].startswith("rename it to bootstrap/app.yaml;")

"""Four times the input takes no more than four times the work, and gives the right findings."""

import shutil

from support.apps import hand_over, save, thing
from support.work import assert_linear
from talosmith.model import yaml
from talosmith.model.encoding import to_base64
from talosmith.repo.files import read_file
from talosmith.snapshot.secrets import Decrypted


def settings(name, value="1", **fields):
    return thing("ConfigMap", name, "default", data={"key": value}, **fields)


def reader(name, source, key="key"):
    env = [{"name": "VALUE", "valueFrom": {"configMapKeyRef": {"name": source, "key": key}}}]
    pod = {"containers": [{"name": "main", "image": "example.com/main:1", "env": env}]}
    return thing("Deployment", name, "default", "apps/v1", spec={"template": {"spec": pod}})


def command(repo, name):
    return lambda: repo.run(name, "--format", "json")


def objects(outcome, rule):
    return sorted(finding["object"]["name"] for finding in outcome.of(rule))


def test_check_of_references_findings_and_exemptions(repo):
    def prepare(size):
        numbers = range(size)
        readers = [reader(f"user{n}", f"map{n}", "kye" if n % 2 else "key") for n in numbers]
        clear = thing("Secret", "clear", "default", stringData={f"password{n}": "hunter2" for n in numbers})
        save(repo, "bootstrap/all.yaml", *(settings(f"map{n}") for n in numbers), *readers, clear)
        ignore = [{"rule": "secret-ref", "target": f"Deployment/user{n}"} for n in numbers[1::4]]
        repo.configure(check={"ignore": ignore})
        return command(repo, "check")

    outcome = assert_linear(prepare, 20)

    assert objects(outcome, "secret-ref") == sorted(f"user{n}" for n in range(3, 80, 4))
    assert len(outcome.of("plaintext-secret")[0]["detail"].splitlines()) == 80


def test_diff_of_changed_objects_and_their_restarts(repo):
    def prepare(size):
        readers = [reader(f"user{n}", f"map{n}") for n in range(0, size, 2)]
        for value in "ab":
            repo.commit()
            maps = [settings(f"map{n}", value, immutable=bool(n % 2)) for n in range(size)]
            save(repo, "bootstrap/all.yaml", *maps, *readers)
        return command(repo, "diff")

    outcome = assert_linear(prepare, 20)

    assert objects(outcome, "restart-needed") == sorted(f"user{n}" for n in range(0, 80, 2))
    assert objects(outcome, "immutable-field") == sorted(f"map{n}" for n in range(1, 80, 2))


def test_diff_of_removed_apps(repo):
    def prepare(size):
        hand_over(repo)
        for number in range(size):
            save(repo, f"deploy/app{number}/all.yaml", settings(f"map{number}"))
        repo.commit()
        for number in range(0, size, 2):
            shutil.rmtree(repo.root / f"deploy/app{number}")
        return command(repo, "diff")

    outcome = assert_linear(prepare, 12)

    assert sorted(f["app"] for f in outcome.of("pruned")) == sorted(f"app{n}" for n in range(0, 48, 2))


def test_check_of_secrets_and_of_folders_that_no_application_names(repo):
    def prepare(size):
        secrets = "".join(f"  key{number}: value-{number}\n" for number in range(size))
        header = "apiVersion: v1\nkind: Secret\nmetadata: {name: many, namespace: default}\nstringData:\n"
        repo.encrypt("bootstrap/secret.sops.yaml", header + secrets)
        for number in range(size):
            save(repo, f"deploy/app{number}/all.yaml", reader(f"user{number}", f"lost{number}"))
        return command(repo, "check")

    assert objects(assert_linear(prepare, 12), "secret-ref") == sorted(f"user{n}" for n in range(48))


def test_each_of_many_secrets_is_scrubbed_in_both_spellings(repo):
    values = [f"token-{number}" for number in range(200)]
    text = yaml.dump(thing("Secret", "many", stringData={value.upper(): value for value in values}))
    repo.encrypt("bootstrap/secret.sops.yaml", text)
    secrets = Decrypted()
    secrets.open(read_file(repo.root, "bootstrap/secret.sops.yaml"))

    scrubbed = secrets.scrub(" ".join(f"({value}, {to_base64(value)})" for value in values))

    assert scrubbed == " ".join(["(<secret>, <secret>)"] * 200)

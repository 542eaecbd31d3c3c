"""`vars`, includes, values files as templates, and encrypted variables."""

import json

import pytest

import talosmith
from support import charts
from support.fleet import SECRET, set_variable, sysctl
from support.leaks import LeakWatch
from talosmith.model.errors import InputError
from talosmith.repo.repository import Repository
from talosmith.snapshot.includes import included_paths
from talosmith.snapshot.inputs import open_input
from talosmith.snapshot.secrets import StandIns
from talosmith.snapshot.stamps import digests, node_stamp

VARIABLES = "bootstrap/talos-vars.sops.yaml"
ENV = "machine:\n  env:\n    LOGIN: {{ vars.password | tojson }}\n"
NODES = [{"name": "cp1"}, {"name": "w1", "role": "worker"}]


def values(repo, name="web"):
    return json.loads(repo.objects()[f"ConfigMap/{name}/{name}"]["data"]["values"])


def test_variables_merge_and_reach_patches_values_and_addresses(repo):
    repo.configure(
        vars={"net": {"a": 1, "b": 1, "c": 1}, "host": "example.com"},
        nodes=[{"name": "cp1", "groups": ["x"], "vars": {"rack": 7}}],
        externalManifests={"crds": "https://{{ vars.host }}/crds.yaml"},
    )
    repo.write("bootstrap/talos-vars.yaml", "net: {b: 2, c: 2}\n")
    repo.encrypt(VARIABLES, f"net: {{c: 3}}\npassword: '{SECRET} #\U0001f511'\n")
    repo.write("bootstrap/talos-group-x.yaml.j2", ENV + "    AT: {{ node.groups[0] }}-{{ node.vars.rack }}\n")
    repo.vendor_chart("web")
    repo.write("bootstrap/web-values.yaml", charts.pin("web") + "plain: 1\nnet: {d: 4}\n")
    repo.write("bootstrap/web-values.yaml.j2", "net: {{ vars.net | tojson }}\n")

    repo.render().expect(0)

    config = repo.config("cp1")[0]
    assert config["machine"]["env"] == {"LOGIN": f"{SECRET} #\U0001f511", "AT": "x-7"}
    assert config["cluster"]["extraManifests"] == ["https://example.com/crds.yaml"]
    assert values(repo) == {"plain": 1, "net": {"a": 1, "b": 2, "c": 3, "d": 4}}


def test_a_template_includes_from_its_own_folder_and_from_gits_root(repo):
    repo.write("lib/macros.j2", "{% macro set(name) %}{{ name }}: '1'{% endmacro %}")
    repo.write("bootstrap/parts/controlplane.yaml", "{% include 'deeper.txt' %}")
    repo.write("bootstrap/parts/deeper.txt", b"    c.d: '2'\n")
    repo.write(
        "bootstrap/talos.yaml.j2",
        "{% import 'lib/macros.j2' as m %}machine:\n  sysctls:\n    {{ m.set('a.b') }}\n"
        "{% include 'parts/' ~ node.role ~ '.yaml' %}",
    )
    repo.commit()

    assert "stray" not in repo.render().expect(0).text
    assert repo.config()[0]["machine"]["sysctls"] == {"a.b": "1", "c.d": "2"}

    repo.edit("lib/macros.j2", "'1'", "'5'")
    repo.run("diff").expect(1, "a.b", '"1" -> "5"')


@pytest.mark.parametrize("git", [True, False])
@pytest.mark.parametrize("name", ["../../key.txt", "link", "/etc/hostname"])
def test_an_include_from_outside_is_refused(repo, name, git):
    (repo.root / "bootstrap/link").symlink_to(repo.key_file)
    repo.write("bootstrap/talos.yaml.j2", f"\n{{% include '{name}' %}}")
    if git:
        repo.commit()

    outcome = repo.render().expect(2, f"bootstrap/talos.yaml.j2:2: {name} is outside the git repository")
    assert "AGE-SECRET" not in outcome.text


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("../.git/config", "outside the git repository"),
        ("../ignored.yaml", "git ignores ignored.yaml"),
        ("absent.yaml", "there is no file absent.yaml"),
        ("talos.yaml.j2", "includes or calls itself"),
    ],
)
def test_other_includes_that_cannot_work(repo, name, message):
    repo.write(".gitignore", "ignored.yaml\n")
    repo.write("ignored.yaml", sysctl("a.b", 1))
    repo.write("bootstrap/talos.yaml.j2", f"{{% include '{name}' %}}")
    repo.commit()

    repo.render().expect(2, "bootstrap/talos.yaml.j2:1: ", message)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("  nonsense: 1\n", "unknown keys"),
        ("  x: {{ vars.domian }}\n", "vars.domian is not set; did you mean 'domain'?"),
        ("  x: {{ 1 +\n", "not a valid template"),
        ("  x: a: b\n", "not valid YAML"),
    ],
)
def test_a_mistake_in_an_included_file_names_that_file(repo, text, message):
    repo.configure(vars={"domain": "example.com"})
    repo.write("bootstrap/parts/a.yaml", f"  env: {{}}\n{text}".encode())
    repo.write("bootstrap/talos.yaml.j2", "# One\n# Two\nmachine:\n{% include 'parts/a.yaml' %}")

    repo.render().expect(2, "bootstrap/parts/a.yaml:2: ", message)


@pytest.mark.parametrize("value", [f"{SECRET} #x", f"{SECRET}: x", "0123456", f"*{SECRET}"])
def test_a_secret_that_yaml_would_misread_is_refused(repo, value):
    repo.encrypt(VARIABLES, json.dumps({"password": value}))
    repo.write("bootstrap/talos.yaml.j2", ENV.replace(" | tojson", ""))

    assert value not in repo.render().expect(2, "`{{ vars.password | tojson }}`").text


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("talos.yaml.j2", "a: {{ {}[vars.password] }}"),
        ("talos.yaml.j2", "{% include vars.password %}"),
        ("talos.yaml.j2", "machine: {install: {wipe: {{ vars.password }} } }"),
        ("talos.yaml.j2", "machine: { {{ vars.password | upper }}: 1 }"),
        ("web-values.yaml.j2", "fail: {{ vars.password | b64encode }}"),
    ],
)
def test_no_error_shows_an_encrypted_variable(repo, tmp_path, file, text):
    repo.encrypt(VARIABLES, f"password: {SECRET}\n")
    repo.chart("web", "{{ with .Values.fail }}{{ fail . }}{{ end }}")
    repo.write(f"bootstrap/{file}", text)

    watch = LeakWatch(tmp_path, SECRET, SECRET.upper(), SECRET[:7])
    watch.run("-C", repo.root, "--offline", "render", repo.out).expect(2, file)


def test_a_failure_that_a_stand_in_causes_names_the_variable_and_is_no_finding(repo):
    repo.encrypt(VARIABLES, "token: 192.0.2.0/24\n")
    repo.write("bootstrap/talos.yaml.j2", "machine: {kubelet: {nodeIP: {validSubnets: [{{ vars.token }}]}}}")

    repo.render().expect(0)
    assert not repo.run("check", "--format", "json").expect(2, "stand-in for token").of("invalid-input")

    repo.configure(standIns=[{"file": "talos-vars.sops.yaml", "path": "/token", "format": "cidr"}])
    repo.run("check").expect(0)


def test_a_rotated_variable_is_masked_and_reaches_only_what_reads_it(repo, monkeypatch):
    repo.configure(stamp=True, nodes=NODES)
    repo.encrypt(VARIABLES, f"password: {SECRET}\ntoken: other-secret\nsecretFlag: true\n")
    repo.write("bootstrap/talos-worker.yaml.j2", ENV + "    ON: '{{ vars.secretFlag }}'\n")
    repo.vendor_chart("web")
    repo.write(
        "bootstrap/web-values.yaml.j2", charts.pin("web") + "url: https://u:{{ vars.token }}@example.com\n"
    )
    repo.commit()

    def stamps():
        repository = Repository.open(repo.root)
        return digests(repository) | {
            node.name: node_stamp(repository, node) for node in repository.cluster.nodes
        }

    for name, value, reached in [
        ("password", "new-secret", "w1"),
        ("token", "new-secret", "web"),
        ("secretFlag", False, "w1"),
    ]:
        before = stamps()
        set_variable(repo, VARIABLES, name, value)
        assert [key for key, digest in stamps().items() if before[key] != digest] == [reached]

    monkeypatch.delenv("SOPS_AGE_KEY_FILE")
    outcome = repo.run("diff", "--full", "--format", "json").expect(1)
    assert len(outcome.of("secret-changed")) == 3
    assert "example.com" not in outcome.out, "the whole field is hidden"


def test_stamps_are_the_same_with_the_key_even_where_only_the_key_expands_a_template(repo):
    repo.configure(stamp=True, vars={"disks": {SECRET: "/dev/vdb"}})
    repo.encrypt(VARIABLES, f"password: {SECRET}\n")
    repo.write("bootstrap/talos.yaml.j2", "machine: {install: {disk: {{ vars.disks[vars.password] }} } }")

    repo.render().expect(0)

    repository, machine = Repository.open(repo.root), repo.config()[0]["machine"]
    assert machine["install"]["disk"] == "/dev/vdb"
    assert machine["nodeAnnotations"]["talosmith/config"] == node_stamp(
        repository, repository.cluster.nodes[0]
    )


def test_an_encrypted_variable_stays_out_of_the_lock_and_of_downloads(repo, web):
    repo.encrypt(VARIABLES, f"token: {SECRET}\n")
    repo.configure(externalManifests={"crds": web.url + "/{{ vars.token }}.yaml"})
    repo.render().expect(2, "the variable token is encrypted")

    repo.configure(externalManifests={})
    patch = "cluster: {extraManifests: ['%s/{{ vars.token }}.yaml']}" % web.url  # noqa: UP031
    repo.write("bootstrap/talos-controlplane.yaml.j2", patch)
    repo.run("lock", offline=False).expect(0, "0 sources")
    assert not web.requests


def test_check_finds_secrets_in_clear_among_variables_and_templates(repo):
    repo.encrypt(VARIABLES, f"password: {SECRET}\nvpn: not-covered-by-the-rule\n")
    repo.vendor_chart("web")
    secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\n"
    secret += "stringData:\n  a: {{ vars.password }}\n  b: in-clear\n"
    repo.write(
        "bootstrap/web-values.yaml.j2", charts.pin("web") + "{% if true %}\na: 1\n{% endif %}\n---\n" + secret
    )

    found = repo.run("check", "--quick", "--format", "json").expect(1).of("plaintext-secret")

    assert [(each["file"], each["line"]) for each in found] == [
        (VARIABLES, 2),
        ("bootstrap/web-values.yaml.j2", 12),
    ]


def expanded(repo, text):
    repo.write("bootstrap/talos.yaml.j2", text)
    repository = Repository.open(repo.root)
    file = repository.layout.patches["talos"][-1]
    return open_input(file, repository, None, StandIns(()), repository.cluster.nodes[0]).expanded.strip()


def test_templates_work_as_their_writers_expect(repo):
    repo.configure(vars={"ssh": {"keys": ["a"]}, "site": "one"})
    repo.write("bootstrap/parts/any.txt", "a: 1")
    repo.write("bootstrap/parts/macros.txt", "{% macro site() %}{{ vars.site }}{% endmacro %}")

    assert expanded(repo, "a: {{ vars.ssh.keys | tojson }}") == 'a: ["a"]'
    assert expanded(repo, "{% include ['parts/' ~ node.name, 'parts/any.txt'] %}") == "a: 1"
    assert expanded(repo, "{% import 'parts/macros.txt' as m %}a: {{ m.site() }}") == "a: one"
    for typo in ("vars.stie | tojson", "[vars.stie]"):
        with pytest.raises(InputError, match=r"vars\.stie is not set; did you mean 'site'"):
            expanded(repo, f"a: {{{{ {typo} }}}}")
    repo.run("files").expect(0, "bootstrap/talos.yaml.j2", "cannot be read")


def test_a_template_that_takes_a_secret_apart_renders_and_is_no_finding(repo):
    repo.configure(stamp=True)
    repo.encrypt(VARIABLES, f"password: user:{SECRET}\n")
    repo.write("bootstrap/talos.yaml.j2", ENV.replace("password", "password.split(':')[1]"))

    repo.render().expect(0)

    assert repo.config()[0]["machine"]["env"] == {"LOGIN": SECRET}
    assert not repo.run("check", "--format", "json").expect(2, "stand-in for password").of("invalid-input")


@pytest.mark.parametrize(
    ("value", "text"), [(f"{SECRET} #x", "'user:' ~ vars.password"), ("123456789", "vars.password")]
)
def test_a_secret_that_would_not_reach_helm_as_it_is_is_refused(repo, value, text):
    repo.encrypt(VARIABLES, json.dumps({"password": value}))
    repo.chart("web")
    repo.write("bootstrap/web-values.yaml.j2", f"login: {{{{ {text} }}}}\n")

    assert value not in repo.render("--as", "manifests").expect(2, "printed with no quotes").text


@pytest.mark.parametrize(
    ("condition", "branches"),
    [
        ("vars.password == 'x'", True),
        ("vars.secretFlag", True),
        ("short", False),
        ("short.startswith('x')", True),
        ("vars.password is defined and not vars.token", False),
    ],
)
def test_conditions_that_a_stand_in_may_answer_otherwise(repo, condition, branches):
    repo.encrypt(VARIABLES, f"password: {SECRET}\ntoken: {SECRET}\nsecretFlag: true\n")
    repo.configure(stamp=True)

    def stamp(comment):
        expanded(repo, f"{{% set short = vars.token %}}{{% if {condition} %}}# {comment}{{% endif %}}")
        repository = Repository.open(repo.root)
        return node_stamp(repository, repository.cluster.nodes[0])

    assert (stamp("one") != stamp("two")) == branches


def test_diff_warns_of_a_change_that_only_the_real_value_would_show(repo):
    repo.encrypt(VARIABLES, f"password: {SECRET}\n")
    repo.configure(vars={"level": 1})
    branch = sysctl("a.b", "{{ vars.level }}")
    repo.write("bootstrap/talos.yaml.j2", f"{{% if ':' in vars.password %}}\n{branch}{{% endif %}}")
    repo.commit()
    repo.run("diff").expect(0)

    repo.configure(vars={"level": 2})
    repo.run("diff").expect(1, "branches on the encrypted variable password")


def test_an_ignored_file_is_no_input_of_a_template_whatever_it_may_include(repo):
    repo.write(".gitignore", "*.key\n")
    for name in ("a.txt", "b.key", "deeper/c.txt"):
        repo.write(f"bootstrap/parts/{name}", "a: 1")
    repo.write("bootstrap/talos.yaml.j2", "{% include 'parts/' ~ vars.part %}")
    repo.commit()

    assert included_paths(Repository.open(repo.root)) == {"bootstrap/parts/a.txt"}


def test_check_warns_of_a_variable_that_loses_its_last_zero(repo):
    repo.write("bootstrap/talos-vars.yaml", "driver: 1.10\n")

    assert "`1.10` becomes 1.1" in repo.run("check", "--quick").text


@pytest.mark.parametrize("use", ["vars.password", "vars.password.split(':')[1]"])
def test_a_stamp_follows_what_a_template_reads_and_not_its_stand_ins(repo, use):
    repo.configure(stamp=True, vars={"unread": 1})
    repo.encrypt(VARIABLES, f"password: user:{SECRET}\ntoken: unread\n")
    text = ENV.replace("vars.password", use) + "    AT: {{ pins['kubernetes/kubernetes'] }}\n"
    repo.write("bootstrap/talos.yaml.j2", text)

    def stamp():
        repository = Repository.open(repo.root)
        return node_stamp(repository, repository.cluster.nodes[0])

    first = stamp()
    rule = {"file": "talos-vars.sops.yaml", "path": "/password", "value": "a:b"}
    repo.configure(vars={"unread": 2}, standIns=[rule])
    set_variable(repo, VARIABLES, "token", "still unread")
    assert stamp() == first

    set_variable(repo, VARIABLES, "password", "user:new")
    second = stamp()
    repo.talos(kubernetes="v1.34.2")
    assert len({first, second, stamp()}) == 3


def test_an_include_that_was_committed_by_force_is_read_at_the_base_too(repo):
    repo.write(".gitignore", "parts/\n")
    repo.write("bootstrap/parts/a.yaml", sysctl("a.b", 1))
    repo.write("bootstrap/talos.yaml.j2", "{% include 'parts/a.yaml' %}")
    repo.commit()
    repo.git("add", "--force", "bootstrap/parts")
    repo.commit()

    repo.run("diff").expect(0)


def test_a_secret_that_is_meant_as_yaml_renders_and_is_no_finding(repo):
    repo.configure(stamp=True)
    repo.encrypt(VARIABLES, json.dumps({"password": f"LOGIN: {SECRET}"}))
    repo.write(
        "bootstrap/talos.yaml.j2", "machine:\n  env:\n    A: b\n    {{ vars.password | safe }}\n    C: d\n"
    )

    repo.render().expect(0)

    assert repo.config()[0]["machine"]["env"]["LOGIN"] == SECRET
    assert not repo.run("check", "--format", "json").expect(2, "stand-in for password").of("invalid-input")


def test_no_error_of_the_python_api_keeps_a_secret_as_its_context(repo):
    repo.encrypt(VARIABLES, json.dumps({"password": f"*{SECRET}"}))
    repo.write("bootstrap/talos.yaml.j2", ENV.replace(" | tojson", ""))

    with pytest.raises(talosmith.TalosmithError, match="no quotes") as caught:
        talosmith.render(repo.root, offline=True)

    assert caught.value.__context__ is None


def test_diff_names_the_include_or_the_patch_that_changed_a_chart(repo):
    repo.chart("web")
    repo.write("bootstrap/web-values.yaml.j2", "{% include 'parts/a.yaml' %}")
    repo.write("bootstrap/parts/a.yaml", "a: 1\n")

    def files():
        found = repo.run("diff", "--format", "json").expect(1).findings
        repo.commit()
        return {each["file"] for each in found if each.get("object")}

    repo.commit()
    repo.write("bootstrap/parts/a.yaml", "a: 2\n")
    assert files() == {"bootstrap/parts/a.yaml"}
    repo.configure(charts={"web": {"patches": [{"target": "ConfigMap", "patch": {"data": {"b": "c"}}}]}})
    assert files() == {"bootstrap/cluster.yaml"}

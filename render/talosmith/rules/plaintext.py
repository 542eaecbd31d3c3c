"""`plaintext-secret`. A finding names the place, never the value."""

import base64
import contextlib
import re
from collections.abc import Iterator
from typing import Any

from talosmith.model import encrypted, yaml
from talosmith.model.errors import InputError
from talosmith.model.findings import Finding, Severity
from talosmith.model.objects import ObjectId
from talosmith.model.paths import FieldPath, items_at, leaves, lookup, to_dotted, to_pointer
from talosmith.rules.causes import caused_by
from talosmith.rules.files import File
from talosmith.snapshot.inputs import JINJA

_ROTATE = "if it was ever pushed, replace it"
_PEM = re.compile(r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----(?:\s|\\n|[\w-]+: .*)*[A-Za-z0-9+/]{40}")
_AGE = re.compile(r"AGE-SECRET-KEY-(?:PQ-)?1[0-9A-Z]{58}")
_ENCODED = re.compile(
    r"(?:LS0tLS1CRUdJTi|QUdFLVNFQ1JFVC1LRVkt|IyBjcmVhdGVkOi|IyBwdWJsaWMga2V5)[A-Za-z0-9+/]{40,}"
)
_CONFIG = re.compile(r"^machine:\n(?:[ #].*\n|\n)*? +token: [a-z0-9]{6}\.[a-z0-9]{16}\b", re.MULTILINE)
_KEYLESS = "# WARNING: KEYLESS RENDER"
_SECRET_KEY = re.compile(
    r".*(passw(or)?d|passphrase|token|secret|(api|secret|secretaccess|private|preshared|auth|encryption)key)"
)
_NAMES_A_SECRET = re.compile(
    r"existing|from|use|create|mount|(tls|ca|cert|certificate|pull|credentials?)secret$"
)
_PLACEHOLDER = re.compile(
    r"\$|\{\{|<.*>$|/|ref[+:]|(op|env|file)://|vault:|(true|false|none|auto)$", re.IGNORECASE
)
_OBJECT_NAME = re.compile(r"[a-z][a-z0-9]{0,15}([-./][a-z0-9]{1,16})*")
# What Argo CD's repository and cluster Secrets hold beside their credentials.
_ARGO_SETTINGS = (
    "url type name project enableOCI enableLfs insecure insecureIgnoreHostKey insecureOCIForceHttp "
    "forceHttpBasicAuth useAzureWorkloadIdentity proxy noProxy depth githubAppID githubAppInstallationID "
    "githubAppEnterpriseBaseUrl server namespaces clusterResources shard"
).split()
# What any Secret may hold beside its credentials.
_SETTING = re.compile(
    r"(?i)(.*[-_.])?(user(name)?|host(name)?|port|database|dbname|region|bucket|image|client[-_]?id)"
)
_BLANK = re.compile(r"|<[\w -]+>|REPLACE[-_]?ME")
_DUMMY = re.compile(r"(?i)\b(dummy|placeholder|unused|no-?auth|no-key|not-(needed|required|used))\b")
_HOLDS_NAMES = re.compile(r"(?i)existing|fromsecret|secretkeys|secretref|names\b")
# A service issues tokens and API keys, and none is a word or two.
_ISSUED = re.compile(r".*(token|apikey)")
_WORDS = re.compile(r"[a-z]{1,10}([-_ ][a-z]{1,10})?")
_CREDENTIAL = re.compile(r"(?i)pass|pwd|token|secret|key|credential|auth|bearer|community|://[^/\s]*@")
_RANDOM = re.compile(r"(?i)(?=[a-z]*\d)(?=\d*[a-z])[a-z\d]{12}")
_ETCD_KEY = re.compile(r"(?i).*\b(aescbc|secretbox)(EncryptionSecret|\.keys\[\d+\]\.secret)")
_ETCD_KEY_IN_TEXT = re.compile(r"(aescbc|secretbox)EncryptionSecret: *[\"']?[A-Za-z0-9+/]{22}")
_ETCD_KEY_IN_CLEAR = "the key that encrypts the cluster's Secrets in etcd is in plain text"


def plaintext_secrets(file: File) -> Iterator[Finding]:
    text = file.source.text
    keyless = text.startswith(_KEYLESS)
    if not keyless and "\ncluster:" in text and (match := _CONFIG.search(text)):
        yield _at(file, match, "this is a machine config, which holds the cluster's keys in plain text")
        return
    found = [] if keyless else list(_keys_in_text(file))
    yield from found
    seen = {each.line for each in found}
    for document in file.documents or _outline(file):
        yield from (each for each in _in_document(file, document) if each.line not in seen)


def _outline(file: File) -> list[yaml.Document]:
    """A template of bootstrap/ with its Jinja blanked out, if that leaves YAML."""
    if not (file.in_bootstrap and file.source.is_template):
        return []

    def blank(match: re.Match[str]) -> str:
        return "<expression>" * match[0].startswith("{{") + "\n" * match[0].count("\n")

    with contextlib.suppress(InputError):
        return yaml.load_documents(JINJA.sub(blank, file.source.text), file.path)
    return []


def _keys_in_text(file: File) -> Iterator[Finding]:
    if file.in_bootstrap and not file.documents:  # a template
        for match in _ETCD_KEY_IN_TEXT.finditer(file.source.text):
            yield _at(file, match, _ETCD_KEY_IN_CLEAR)
    for pattern, what in ((_PEM, "a private key"), (_AGE, "an age key")):
        for match in pattern.finditer(file.source.text):
            yield _at(file, match, f"{what} appears here in plain text")
        for match in _ENCODED.finditer(file.source.text):
            with contextlib.suppress(ValueError):
                if pattern.search(base64.b64decode(match[0][: len(match[0]) // 4 * 4]).decode()):
                    yield _at(file, match, f"{what} appears here in base64, which is not encryption")


def _at(file: File, match: re.Match[str], message: str) -> Finding:
    fix = f"take it out of git, or encrypt it with sops; {_ROTATE}"
    line = file.source.text.count("\n", 0, match.start()) + 1
    return Finding(
        rule="plaintext-secret", severity="error", message=message, file=file.path, line=line, fix=fix
    )


def _in_document(file: File, document: yaml.Document) -> Iterator[Finding]:
    body = encrypted.content(document)
    id = _id(body)

    def finding(path: FieldPath, severity: Severity, message: str, fix: str) -> Finding:
        return Finding(
            rule="plaintext-secret",
            severity=severity,
            message=message,
            file=file.path,
            line=document.line_of(path),
            object=id,
            path=to_pointer(path),
            fix=f"{fix}; {_ROTATE}",
        )

    data = dict.fromkeys(path for path, value in _secret_data(body) if _is_clear(value))
    for path in data:
        # In a chart of the user's own, helm fills the value in.
        if not ("/templates/" in file.path and "{{" in str(lookup(body, *path))):
            is_setting = _is_setting(str(path[-1]), str(lookup(body, *path)))
            message = f"{to_dotted(path)} is in plain text"
            clear = finding(path, "note" if is_setting else "error", message, _how_to_encrypt(file, "it"))
            yield caused_by(f"{id or 'a Secret'} in {file.path} has values in plain text", clear)
    for index, generator in enumerate(items_at(body, "secretGenerator")):
        for key in ("literals", "files", "envs"):
            if items_at(generator, key) and encrypted.MARK not in str(generator[key]):
                # A file may hold no more than a CA's certificate.
                severity: Severity = "warning" if key == "files" else "error"
                message = f"this secretGenerator takes its {key} from git, in plain text"
                yield finding(("secretGenerator", index, key), severity, message, "use a SopsSecret")
    if lookup(body, "kind") in ("CustomResourceDefinition", "SealedSecret", "ExternalSecret"):
        return
    for path, value in leaves(body):
        if path and _ETCD_KEY.fullmatch(to_dotted(path[-4:])) and _is_clear(value):
            yield finding(path, "error", _ETCD_KEY_IN_CLEAR, _how_to_encrypt(file, f"`{path[-1]}`"))
        elif file.is_encrypted and file.source.stem == "talos-vars" and path and _is_clear(value):
            message = f"the variable {to_dotted(path)} is in plain text, though its file is meant for secrets"
            fix = f"move it to talos-vars.yaml if it is not a secret, or else {_how_to_encrypt(file, 'it')}"
            yield finding(path, "warning", message, fix)
        elif path and path not in data and _looks_secret(body, path, value):
            message = f"{to_dotted(path)} looks like a secret, and is in plain text"
            yield finding(path, "warning", message, _how_to_encrypt(file, f"`{path[-1]}`"))


def _id(body: Any) -> ObjectId | None:
    kind, name, namespace = (
        lookup(body, *path) for path in (("kind",), ("metadata", "name"), ("metadata", "namespace"))
    )
    if not (kind and name) or encrypted.MARK in f"{kind}{name}":
        return None
    return ObjectId(
        str(lookup(body, "apiVersion")).rpartition("/")[0], str(kind), str(namespace or ""), str(name)
    )


def _secret_data(body: Any, at: FieldPath = ()) -> Iterator[tuple[FieldPath, Any]]:
    """Also of Secrets inside other things, such as a List or a chart's `extraObjects`."""
    kind = lookup(body, "kind")
    holders: list[FieldPath] = [()] if kind in ("Secret", "ClusterSecret") else []
    if kind == "SopsSecret":
        holders = [
            ("spec", "secretTemplates", i) for i in range(len(items_at(body, "spec", "secretTemplates")))
        ]
    for holder in holders:
        labels = (lookup(body, *holder, *path, default={}) for path in (("metadata", "labels"), ("labels",)))
        harmless = _ARGO_SETTINGS if "argocd.argoproj.io/secret-type" in str([*labels]) else ()
        for field in ("data", "stringData"):
            entries = lookup(body, *holder, field)
            for key, value in entries.items() if isinstance(entries, dict) else ():
                if key not in harmless or re.search(r"://[^/]*:[^/]*@", str(value)):
                    yield (*at, *holder, field, key), value
    if not holders and isinstance(body, dict | list):
        for step, item in body.items() if isinstance(body, dict) else enumerate(body):
            yield from _secret_data(item, (*at, step))


def _is_setting(key: str, value: str) -> bool:
    """Whether an entry of a Secret is likely no credential."""
    if _SETTING.fullmatch(key):
        # Some services take a token as the user's name, and tokens are long.
        return len(value) < 20 or "image" in key.lower()
    is_file = re.fullmatch(r"config|.*\.(ya?ml|json)", key)
    return bool(is_file) and not _CREDENTIAL.search(key) and _is_mere_configuration(value)


def _is_mere_configuration(text: str) -> bool:
    """Whether it is YAML or JSON with no sign of a credential."""
    try:
        parsed = yaml.load(text, "")
    except InputError:
        return False
    if not isinstance(parsed, dict | list) or _RANDOM.search(text):
        return False
    entries = (f"{to_dotted(path)}: {value}" for path, value in leaves(parsed))
    return not any(_CREDENTIAL.search(entry) and not re.search("(?i)file: /", entry) for entry in entries)


def _is_clear(value: Any) -> bool:
    if value is None or isinstance(value, dict) or _BLANK.fullmatch(str(value)):
        return False
    if "<expression>" in str(value):
        return False
    public = ("-----BEGIN CERTIFICATE-----", "LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0t")
    return not str(value).startswith((encrypted.MARK, "{{", "<path:", "${", *public))


def _looks_secret(body: Any, path: FieldPath, value: Any) -> bool:
    if not isinstance(value, str) or len(value) < 4 or not _is_clear(value) or _PLACEHOLDER.match(value):
        return False
    if _DUMMY.search(value) or ":\n" in value or _HOLDS_NAMES.search(str(path[-2:-1])):
        return False
    if path[-1] == "secretKey" and lookup(body, *path[:-1], "remoteRef"):  # in an ExternalSecret
        return False
    name = str(lookup(body, *path[:-1], "name") if path[-1] == "value" else path[-1])
    key = re.sub(r"[^a-z]", "", name.lower())
    if not _SECRET_KEY.fullmatch(key) or _NAMES_A_SECRET.search(key) or "/" in name:
        return False
    if _ISSUED.fullmatch(key) and _WORDS.fullmatch(value):
        return False
    # `secret: db-login` and `secretKey: password` name a Secret and one of its keys.
    names = key.endswith(("secret", "secretkey")) and not key.endswith("clientsecret")
    return not (names and (_OBJECT_NAME.fullmatch(value) or re.fullmatch(r"[A-Za-z_]+", value)))


def _how_to_encrypt(file: File, what: str) -> str:
    if file.is_encrypted:
        return f"make `encrypted_regex` in .sops.yaml cover {what}, then decrypt and encrypt the file again"
    if file.source.is_sops:
        return f"run `sops encrypt --in-place {file.path}`"
    if file.in_bootstrap and (file.source.is_template or file.source.stem in ("cluster", "talos-vars")):
        return "move it to talos-vars.sops.yaml, and use it in a template as `{{ vars.NAME | tojson }}`"
    if file.in_bootstrap:
        return f"rename the file to {file.source.stem}.sops.yaml, and encrypt it with sops"
    return "move it to a SopsSecret in a *.sops.yaml file, and encrypt that with sops"

"""Renovate configs, each with what `renovate-blind` says of a pin. tests/renovate asks Renovate itself."""

FILE = "clusters/test/bootstrap/app-values.yaml"
TEXT = """\
# é
# renovate: datasource=helm depName=app registryUrl=https://charts.example.com
# version: 1.0.0
other: 2.0.0
"""
SOURCE = r"datasource=(?<datasource>\S+) depName=(?<depName>\S+)"
VERSION = r"version: (?<currentValue>\S+)"
BOTH = rf"{SOURCE}.*\n# {VERSION}"
UNMATCHED, UNCAPTURED, REJECTED = "file pattern", "`matchStrings`", "RE2 rejects"


def config(*patterns, files="**/*.yaml", top=None, **manager):
    manager = {"customType": "regex", "matchStrings": list(patterns or [BOTH]), **manager}
    return {"customManagers": [manager | ({"managerFilePatterns": [files]} if files else {})], **(top or {})}


CASES = [
    (config(), None),
    *((config(files=files), None) for files in ("*", "clusters/*/bootstrap/*", "**/APP-*.{yml,yaml}")),
    *((config(files=files), None) for files in ("!deploy/**", "**/@(app|db)-values.yaml", "**/[a-c]??-*")),
    *((config(files=files), None) for files in ("/BOOTSTRAP/i", "!/^deploy/", r"/^clusters\/.+\.ya?ml$/")),
    *((config(files=files), UNMATCHED) for files in ("*.yaml", "clusters/*.yaml", "clusters/**.yaml")),
    *((config(files=files), UNMATCHED) for files in ("/BOOTSTRAP/", "!/values/", "!**/*.yaml", f"./{FILE}")),
    (config(files=None, fileMatch=["values"]), None),
    (config(files=None, fileMatch=["^bootstrap"]), UNMATCHED),
    ({"regexManagers": [{"fileMatch": ["yaml$"], "matchStrings": [BOTH]}]}, None),
    (config(top={"includePaths": ["clusters/**"]}), None),
    (config(top={"includePaths": [FILE]}), None),
    (config(top={"includePaths": ["clusters/*", "clusters/", "CLUSTERS/**"]}), "`includePaths`"),
    (config(top={"ignorePaths": ["clusters/*.yaml", "*.yaml"]}), None),
    (config(top={"ignorePaths": ["test/boot"]}), "`ignorePaths`"),
    (config(top={"ignorePaths": ["**/bootstrap/**"]}), "`ignorePaths`"),
    (config(top={"regex": {"ignorePaths": ["**/bootstrap/**"]}}), "`ignorePaths`"),
    (config(top={"extends": ["config:recommended"]}), "`ignorePaths`"),
    (config(top={"extends": ["config:recommended"], "ignorePaths": []}), None),
    (config(top={"extends": ["config:recommended"], "ignorePresets": [":ignoreModulesAndTests"]}), None),
    *((config(top={"enabledManagers": [name]}), None) for name in ("regex", "custom.regex")),
    (config(top={"enabledManagers": ["argocd"]}), "turned off"),
    (config(top={"enabled": False}), "turned off"),
    (config(top={"regex": {"enabled": False}}), "turned off"),
    (config(rf"\u00e9\n.*{BOTH}"), None),
    (config(f"^# renovate: {BOTH}"), UNCAPTURED),
    (config(BOTH.replace(r"Value>\S+", r"Value>\d+")), UNCAPTURED),
    (config(VERSION), "no `datasource`"),
    (config(VERSION, datasourceTemplate="helm", depNameTemplate="app"), None),
    (config(BOTH.replace("currentValue", "v"), currentValueTemplate="{{v}}"), None),
    (config(SOURCE, VERSION, matchStringsStrategy="combination"), None),
    (config(BOTH, r"other: (?<currentValue>\S+)", matchStringsStrategy="combination"), UNCAPTURED),
    (config(rf"{SOURCE}.*\n.*", VERSION, matchStringsStrategy="recursive"), None),
    (config(SOURCE, VERSION, matchStringsStrategy="recursive"), UNCAPTURED),
    (config(files="/(/"), REJECTED),
]
RE2_CASES = [
    (config(rf"(?m)^# renovate: {BOTH}$"), None),
    (config(rf"\pL\n[[:punct:]] \Qrenovate:\E {BOTH}"), None),
    (config(rf"(#) renovate: {SOURCE}.*\n\1 {VERSION}"), REJECTED),
    (config(rf"{BOTH}(?=\n)"), REJECTED),
    (config(rf"(?<=renovate: ){BOTH}"), REJECTED),
    (config(files="/^(?!deploy)/"), REJECTED),
]
"""Where RE2 and JavaScript differ. The Renovate of the tests lacks RE2, which is a native module."""

"""Putting secrets into a file, which is then encrypted again as a whole."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from talosmith.commands.add.draft import Draft
from talosmith.model import encrypted, yaml
from talosmith.model.errors import InputError, ProgramError, TalosmithError
from talosmith.model.objects import IDENTITY
from talosmith.model.paths import FieldPath, find, last_key, leaves, lookup, same, to_dotted
from talosmith.programs import sops
from talosmith.repo import creation_rules, edits
from talosmith.repo.creation_rules import RULES_FILE
from talosmith.repo.files import SourceFile
from talosmith.rules.sops_config import recipients_differ
from talosmith.writing.encrypt import encrypt

_KEY = r"(?:[^\s.\[\]\\=]|\\\.)+"
_STEP = rf"{_KEY}(?:\[\d{{1,6}}\])*"
_HIDDEN_COMMENT = f"#{encrypted.MARK}"


def parse_key(text: str) -> FieldPath:
    """As `helm --set` spells it: `a.b[0].c`, with `\\.` for a dot in a key."""
    if not re.fullmatch(rf"{_STEP}(?:\.{_STEP})*", text):
        # Not quoted: it may be the value, given by mistake.
        raise TalosmithError(
            "--secret takes only a key, such as auth.password",
            fix="leave the value out: it is read from the terminal or stdin, "
            "so that it stays out of your shell's history",
        )
    steps = re.findall(rf"\[(\d+)\]|({_KEY})", text)
    return tuple(key.replace("\\.", ".") if key else int(index) for index, key in steps)


def rules_of(draft: Draft, path: str) -> str:
    """The text of .sops.yaml, which has a rule for `path`."""
    text = draft.read(RULES_FILE) if draft.exists(RULES_FILE) else ""
    creation_rules.require_rule(text, path)
    return text


def create_encrypted(draft: Draft, path: str, text: str, keys: Sequence[str]) -> None:
    draft.create(path, _encrypt(draft, path, text, keys))


class SecretFile:
    """A file that is to get secrets. Making one fails before anybody has typed them."""

    def __init__(self, draft: Draft, path: str) -> None:
        self._draft, self._old_path = draft, path
        self.text = draft.read(path)
        self._keys: list[str] = []
        self._regex = ""
        self._hidden_comments = self.text.count(_HIDDEN_COMMENT)
        file = SourceFile(path, self.text)
        self.path = path if file.is_sops else f"{path.removesuffix(file.name)}{file.stem}.sops.yaml"
        rule = creation_rules.require_rule(rules_of(draft, self.path), self.path)[1]
        self._rule_regex = creation_rules.secret_regex(rule)
        documents = yaml.load_documents(self.text, path, yaml.Reader.SOPS)
        self._before = {(each.document, each.path) for each in encrypted.encrypted_values(documents, path)}
        if not encrypted.is_encrypted(documents):
            self.text = _same_through_sops(self.text, path)
            return
        _refuse_other_recipients(documents[0].value["sops"], rule, path)
        self._regex = creation_rules.secret_regex(documents[0].value["sops"])
        if not self._regex:
            self._keys = [last_key(place) for _, place in sorted(self._before, key=str)]
        try:
            self.text = sops.decrypt(self.text, path)
        except ProgramError as error:
            error.fix = "adding to an encrypted file needs its age key: point SOPS_AGE_KEY_FILE at it"
            raise

    def shift_documents(self) -> None:
        """After a document was put in front of `text`."""
        self._before = {(index + 1, place) for index, place in self._before}

    def check(self, place: FieldPath, document: int = 0) -> None:
        if place[0] == "sops":
            raise InputError(
                "sops reserves the top-level key `sops` for itself",
                file=self._old_path,
                fix="put the value in a Secret as a further document, and name that in the values",
            )
        old = find(yaml.load_documents(self.text, self.path)[document].value, place)
        if isinstance(old, dict | list) and old:
            raise InputError(
                f"{to_dotted(place)} holds other values, which would be lost",
                file=self._old_path,
                fix="name a key below it",
            )
        self._with(place, "x", document)

    def save(self, values: Mapping[FieldPath, str], document: int = 0, keys: Sequence[str] = ()) -> None:
        """`keys` are encrypted in place of the values' own."""
        for place, value in values.items():
            self.text = self._with(place, value, document)
        uncovered = [last_key(each) for each in values if not self._covered(each)]
        names = [*self._keys, *(keys if keys and uncovered else uncovered)]
        result = _encrypt(self._draft, self.path, self.text, names, self._regex)
        self._confirm(result, self._before | {(document, place) for place in values})
        if self.path == self._old_path:
            self._draft.replace(self.path, result)
        else:
            self._draft.create(self.path, result)
            self._draft.replace(self._old_path, None)

    def _covered(self, place: FieldPath) -> bool:
        return bool(self._rule_regex) and creation_rules.covers(self._rule_regex, place)

    def _with(self, place: FieldPath, value: str, document: int) -> str:
        holder = yaml.load_documents(self.text, self.path)[document].value
        for depth, step in enumerate(place):
            fits = (
                isinstance(holder, list) and step < len(holder)
                if isinstance(step, int)
                else not holder or isinstance(holder, dict)
            )
            if not fits:
                wanted = f"a list with an item [{step}]" if isinstance(step, int) else "a mapping"
                raise InputError(
                    f"{to_dotted(place[:depth]) or 'the file'} is not {wanted}",
                    file=self._old_path,
                    fix="check the key, or write the values around the secret first",
                )
            holder = lookup(holder, step)
        return edits.put(self.text, self._old_path, place, value, document=document)

    def _confirm(self, result: str, secret: set[tuple[int, FieldPath]]) -> None:
        after = yaml.load_documents(result, self.path, yaml.Reader.SOPS)
        hidden = {(each.document, each.path) for each in encrypted.encrypted_values(after, self.path)}
        for _, place in sorted(secret - hidden, key=str):
            raise ProgramError(
                f"sops left {to_dotted(place)} in plain text, so nothing was written", file=self.path
            )
        if result.count(_HIDDEN_COMMENT) < self._hidden_comments:
            raise InputError(
                "encrypting it again would leave comments in plain text that are encrypted now",
                file=self._old_path,
                fix=f"add the secret with `sops edit {self._old_path}`",
            )
        for index, document in enumerate(yaml.load_documents(self.text, self.path)):
            content = encrypted.content(after[index]) if index < len(after) else None
            for place, value in leaves(document.value) if document.value else ():
                if (index, place) in hidden and place in IDENTITY and lookup(document.value, "kind"):
                    raise InputError(
                        f"sops encrypts by key name, so it would also encrypt an object's {to_dotted(place)}",
                        file=self._old_path,
                        fix="put the value in a Secret as a further document, and name that in the values",
                    )
                if (index, place) not in hidden and not same(value, find(content, place)):
                    raise InputError(
                        f"sops would change the meaning of {to_dotted(place)}",
                        file=self._old_path,
                        fix="put its key and its value in quotes",
                    )
        if more := [to_dotted(place) for _, place in sorted(hidden - secret, key=str)]:
            message = f"sops encrypts by key name, so it also encrypted {', '.join(more)}"
            self._draft.note("note", message, file=self.path)


def _encrypt(draft: Draft, path: str, text: str, keys: Sequence[str], regex: str | None = None) -> str:
    rules = creation_rules.with_secret_keys(rules_of(draft, path), path, keys)
    draft.replace(RULES_FILE, rules)
    return encrypt(text, path, rules, keys, regex)


def _same_through_sops(text: str, file: str) -> str:
    """To helm `no` is false and a date is text. sops would make the one text and give the other a time."""
    for index, (helms, theirs) in enumerate(
        zip(yaml.load_documents(text, file), yaml.load_documents(text, file, yaml.Reader.SOPS), strict=True)
    ):
        for place, value in leaves(helms.value):
            if isinstance(other := find(theirs.value, place), str) and not same(value, other):
                text = edits.put(text, file, place, value, document=index)
    return text


def _refuse_other_recipients(metadata: Any, rule: creation_rules.Rule, path: str) -> None:
    if recipients_differ(rule, metadata, path):
        raise InputError(
            f"its rule in {RULES_FILE} has other recipients, so this would change who can read it",
            file=path,
            fix=f"correct the rule, or run `sops updatekeys {path}`",
        )

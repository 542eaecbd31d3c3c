"""age-keygen."""

import re
from dataclasses import dataclass, field

from talosmith.model.errors import ProgramError
from talosmith.programs import process


@dataclass(frozen=True)
class AgeKey:
    recipient: str
    secret: str = field(repr=False)

    @property
    def file_text(self) -> str:
        """As it stands in a key file."""
        return f"# public key: {self.recipient}\n{self.secret}\n"


def generate() -> AgeKey:
    result = process.run("age-keygen", [])
    match = re.search(r"public key: (age1\w+)\s+(AGE-SECRET-KEY-\S+)", result.stdout)
    if not match:
        raise ProgramError(
            f"age-keygen made no key (exit code {result.code})", fix="run `talosmith tools install`"
        )
    return AgeKey(match[1], match[2])

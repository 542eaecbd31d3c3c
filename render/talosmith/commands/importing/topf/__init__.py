"""topf's topf.yaml, with its folders of patches and Go templates."""

from talosmith.commands.importing.topf.reader import read

__all__ = ["read"]

"""The reader of talconfig.yaml. It follows the source of talhelper 3.1, which is archived."""

from talosmith.commands.importing.talhelper.reader import read

__all__ = ["read"]

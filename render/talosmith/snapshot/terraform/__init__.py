"""The objects that the git repository's Terraform files make. Nothing is run, and no value is kept."""

from talosmith.snapshot.terraform.reader import Terraform, read_terraform
from talosmith.snapshot.terraform.values import UNKNOWN, is_known, may_be

__all__ = ["UNKNOWN", "Terraform", "is_known", "may_be", "read_terraform"]

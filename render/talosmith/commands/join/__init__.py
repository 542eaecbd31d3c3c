"""`join`: a bootstrap token, with which a kubelet outside Talos gets its certificate."""

from talosmith.commands.join.kubeconfig import write_kubeconfig
from talosmith.commands.join.run import Invitation, invite

__all__ = ["Invitation", "invite", "write_kubeconfig"]

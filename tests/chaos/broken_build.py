"""`kubebus`, with one safeguard taken out: `python -m tests.chaos.broken_build SAFEGUARD run SERVICE`."""

import sys

from kubebus.main import main
from kubebus_applicationset.reconcile.run import Run
from kubebus_runtime.bus.leases import Holder
from kubebus_runtime.controller.memory import Remembering
from kubebus_runtime.controller.reports import Reports

_FIRST_SEEN = {}


async def _do_nothing(*_):
    return True


async def _get_blindly(self, kind, name, namespace=""):
    """Takes a remembered image stream whatever its version."""
    address = (kind, name, namespace)
    if kind.kind != "CodebaseImageStream" or not _FIRST_SEEN.get(address):
        _FIRST_SEEN[address] = await self.inner.get(*address)
    return _FIRST_SEEN[address]


async def _wave_through(self):
    self.set(gate=self.status.gate + 1)
    yield self.save()


SAFEGUARDS = {
    "lease": (Holder, "acquire", _do_nothing),
    "reports": (Reports, "store", _do_nothing),
    "cache check": (Remembering, "get", _get_blindly),
    "gates": (Run, "_pass_gate", _wave_through),
}

if __name__ == "__main__":
    owner, method, replacement = SAFEGUARDS[sys.argv.pop(1)]
    assert hasattr(owner, method)
    setattr(owner, method, replacement)
    main()

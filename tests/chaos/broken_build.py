"""`kubebus`, with one safeguard taken out: `python -m tests.chaos.broken_build SAFEGUARD run SERVICE`."""

import inspect
import sys

from kubebus.main import main
from kubebus_runtime.bus.leases import Holder
from kubebus_runtime.controller.handler import Handler
from kubebus_runtime.controller.memory import Remembering

SAFEGUARDS = {
    "lease": (Holder, "acquire"),
    "reports": (Handler, "_store_report"),
    "cache check": (Remembering, "_may_recall"),
}


async def _do_nothing(*_):
    return True


if __name__ == "__main__":
    owner, method = SAFEGUARDS[sys.argv.pop(1)]
    setattr(owner, method, _do_nothing if inspect.iscoroutinefunction(getattr(owner, method)) else lambda *_: True)
    main()

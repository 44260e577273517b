from kubebus.output.sync_report import Progress
from kubebus_engine import Key, SyncState
from kubebus_engine.core.hooks import SyncPhase
from kubebus_engine.gitops.sync.state import Code, Phase, Result


def created(key):
    return Result(key, "v1", SyncPhase.SYNC, 0, False, Code.SYNCED, Phase.SUCCEEDED, "created")


def test_a_wave_that_waits_half_way_reports_each_object_once(capsys):
    progress, state = Progress(), SyncState(message="waiting for Catalog/winter")
    state.results += [created(Key("", "ConfigMap", "shop", name)) for name in ("prices", "stock")]
    progress(state)
    progress(state)
    state.results.append(created(Key("shop.example.com", "Catalog", "shop", "winter")))
    progress(state)
    assert capsys.readouterr().err.splitlines() == [
        "Sync wave 0: 2 created",
        "  waiting for Catalog/winter",
        "Sync wave 0: 1 created",
    ]

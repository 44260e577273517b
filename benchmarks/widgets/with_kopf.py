"""kopf at its best: async handlers, a bare client, no Events, and its bookkeeping inside the one status write."""

import kopf

from benchmarks.widgets.bare import API_VERSION, apply_config_map, connect, status_of


@kopf.on.startup()
async def configure(settings: kopf.OperatorSettings, memo: kopf.Memo, **_: object) -> None:
    settings.posting.enabled = False
    settings.scanning.disabled = True
    settings.persistence.progress_storage = kopf.StatusProgressStorage()
    settings.persistence.diffbase_storage = kopf.StatusDiffBaseStorage()
    memo.session = connect()


@kopf.on.create(API_VERSION, "widgets")
@kopf.on.update(API_VERSION, "widgets")
async def reconcile(body: kopf.Body, patch: kopf.Patch, memo: kopf.Memo, **_: object) -> None:
    await apply_config_map(memo.session, body)
    patch.status.update(status_of(body))

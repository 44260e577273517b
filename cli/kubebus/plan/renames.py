"""An edit that a worker refuses because of what it has deployed. Each side is rendered alone, and cannot see that."""

from kubebus.plan.comparison import Wanted
from kubebus_engine import Key, dig


def with_refused_renames(base: Wanted, head: Wanted) -> Wanted:
    """A renamed Stage stalls its pipeline, and all that the two have deployed stays."""
    refusals: dict[Key, str] = {}
    for key in (key for key in head.roots if key.kind == "Stage" and key in base.roots):
        before, after = (dig(side.roots[key].manifest, "spec", default={}) for side in (base, head))
        pipeline = key._replace(kind="CDPipeline", name=str(before.get("cdPipeline")))
        is_deployed = pipeline in base.clusters and pipeline in head.roots and not base.roots[key].error
        for field in ("name", "cdPipeline"):
            if is_deployed and before.get(field) != after.get(field):
                from kubebus_applicationset.sets.placement import renamed  # only a plan with pipelines loads it

                refusals |= {key: "", pipeline: renamed(key, f"spec.{field}", before[field]).message}
    if not refusals:
        return head
    roots = {key: root for key, root in head.roots.items() if refusals.keys().isdisjoint(root.via)}
    roots |= {key: root for key, root in base.roots.items() if refusals.keys() & root.via}
    roots |= {key: roots[key]._replace(error=error) for key, error in refusals.items() if error}
    objects = [each for each in head.objects if refusals.keys().isdisjoint((*each.via, each.owner))]
    objects += [each for each in base.objects if refusals.keys() & (*each.via, each.owner)]
    return Wanted(roots, objects, head.home, head.reads)

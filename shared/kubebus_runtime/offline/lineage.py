"""Which roots count, and which roots are above each. One that another renders counts once, as that one's child."""

from collections import deque
from collections.abc import Collection, Mapping, Sequence

from kubebus_engine import Key

Via = tuple[Key, ...]


def lineage(
    given: set[Key], made: Mapping[Key, Sequence[Key]], unplaced: set[Key], withdrawn: Collection[Key]
) -> dict[Key, Via]:
    """`made` has the roots that each root deploys. `unplaced` are given roots whose files name no namespace."""
    parents = {child: key for key, children in made.items() for child in children if child != key}
    # Such a file may be deployed to another namespace than the one that it was given here.
    by_name = {child._replace(namespace=""): child for child in parents}
    twins = {key: twin for key in unplaced - parents.keys() if (twin := by_name.get(key._replace(namespace="")))}
    tops = {key for key in given - twins.keys() if key in parents or key not in withdrawn}
    tops |= {twin for twin in twins.values() if twin in made.get(twin, ())}
    found: dict[Key, Via] = {}

    def descend(top: Key) -> None:
        waiting: deque[tuple[Key, Via]] = deque([(top, ())])
        while waiting:
            key, via = waiting.popleft()
            if key not in found:
                found[key] = via
                waiting += [(child, (*via, key)) for child in made.get(key, ())]

    for start in sorted(tops, key=lambda key: (key in parents, key)):
        chain = [start]
        while start not in found and chain[-1] in parents and parents[chain[-1]] not in chain:
            chain.append(parents[chain[-1]])
        descend(next(key for key in reversed(chain) if key in tops))
    for key, twin in sorted(twins.items()):
        if twin not in found:  # only the file itself leads to it
            descend(key)
    return found

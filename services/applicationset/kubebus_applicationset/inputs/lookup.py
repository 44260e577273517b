"""Reads many objects of one kind with few requests."""

from collections.abc import Mapping
from typing import Self

from kubebus_engine import Selector, dig, key_of
from kubebus_runtime import Kind, Manifest, Reader

# Up to this many, reading each by name costs about as much as finding out whether a list would be cheaper.
FEW = 4
# Each listed object is transferred, and then wakes the pipeline when it changes. So not too many may be strangers.
_MOST_LISTED_FOR_EACH_WANTED = 10


class Lookup:
    """Answers from one live list of the namespace if that is cheaper, and otherwise reads each object by name."""

    def __init__(self, kind: Kind, reader: Reader, listed: Mapping[str, Manifest] | None) -> None:
        self._kind = kind
        self._reader = reader
        self._listed = listed
        self._labelled: dict[str, list[Manifest]] = {}

    @classmethod
    async def open(cls, kind: Kind, reader: Reader, *, wanted: int, among: str = "") -> Self:
        """`wanted` is roughly how many names will be asked for, and they all match the selector `among`."""
        if wanted <= FEW or len(await reader.names(kind, among)) > wanted * _MOST_LISTED_FOR_EACH_WANTED:
            return cls(kind, reader, None)
        return cls(kind, reader, {key_of(each).name: each for each in await reader.list(kind, among)})

    async def get(self, name: str) -> Manifest | None:
        return await self._reader.get(self._kind, name) if self._listed is None else self._listed.get(name)

    async def labelled(self, selector: str) -> list[Manifest]:
        """The objects that match, in order of name."""
        if selector not in self._labelled:
            parsed = Selector.parse(selector)
            if self._listed is None:
                found = [await self.get(key.name) for key in await self._reader.names(self._kind, parsed)]
            else:
                found = list(self._listed.values())
            self._labelled[selector] = [
                each for each in found if each and parsed.matches(dig(each, "metadata", "labels", default={}))
            ]
        return self._labelled[selector]

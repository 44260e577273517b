"""What the worker keeps in annotations. Upstream's CRDs leave no room for it in status, and a restore may drop that."""

from typing import ClassVar, Self

from pydantic import BaseModel, ValidationError

from kubebus_runtime import Manifest, Meta


class Annotation(BaseModel):
    NAME: ClassVar[str]

    @classmethod
    def find(cls, metadata: Meta) -> Self | None:
        try:
            return cls.model_validate_json(metadata.annotations.get(cls.NAME, ""))
        except ValidationError:
            return None  # absent, or edited by hand

    @classmethod
    def of(cls, metadata: Meta) -> Self:
        return cls.find(metadata) or cls()

    def annotations(self) -> Manifest:
        return {self.NAME: self.model_dump_json(exclude_defaults=True)}

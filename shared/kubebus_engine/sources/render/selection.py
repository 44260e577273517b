"""Which of a folder's files the globs select, and which objects a typo in them may have left out."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

from kubebus_engine.core.errors import InputError
from kubebus_engine.core.globs import alternatives, matches
from kubebus_engine.core.objects import Key, key_of
from kubebus_engine.manifests.files import SUFFIXES, parse_text, read_text


class Selection:
    """`unmatched` are the alternatives of `include` that match no file.

    That is common, as in `{*.yaml,*.yml}`, so it is no error. But it may be a typo, and then one of the files that are
    `passed_over` was meant.
    """

    def __init__(self, folder: Path, files: Sequence[Path], include: Sequence[str], exclude: Sequence[str]) -> None:
        names = {file: file.relative_to(folder).as_posix() for file in files}
        globs = [each for pattern in include if pattern for each in alternatives(pattern)]
        found = {glob: {file for file, name in names.items() if matches(glob, name, braces=True)} for glob in globs}
        included = set[Path]().union(*found.values()) if globs else set(files)
        offered = [
            file for file in files if not any(matches(each, names[file], braces=True) for each in exclude if each)
        ]
        self._names = names
        self.files = [file for file in offered if file in included]
        self.unmatched = [glob for glob in globs if not found[glob]]
        self.passed_over = [
            file
            for file in (offered if self.unmatched else ())
            if file not in included and file.suffix in SUFFIXES and not file.is_symlink()
        ]

    def withheld(self) -> dict[Key, str]:
        """The objects of the files that were passed over, each with the reason to doubt that it was dropped."""
        found: dict[Key, str] = {}
        for file in self.passed_over:
            name = self._names[file]
            doubt = f"the include glob {self.unmatched[0]} matches no file, and {name} still has"
            with contextlib.suppress(InputError):
                keys = [key_of(each.manifest) for each in parse_text(read_text(file, name), name, lambda _: None)]
                found |= {key: f"{doubt} {key}; correct the glob, or remove it" for key in keys}
        return found

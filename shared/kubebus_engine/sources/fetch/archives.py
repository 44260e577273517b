"""Archives and folders whose content is not trusted: no path or link may leave them."""

import contextlib
import hashlib
import io
import os
import shutil
import tarfile
import zlib
from collections.abc import Iterator
from pathlib import Path

from kubebus_engine.core.errors import SourceError

MAX_UNPACKED_BYTES = 2**30
MAX_FILES = 200_000
_ALGORITHMS = ("sha256", "sha384", "sha512")


def verify_digest(data: bytes | Path, digest: str) -> None:
    """`digest` is `<algorithm>:<hex>`, or the bare hex of a SHA-256."""
    algorithm, _, expected = digest.rpartition(":")
    if not expected:
        raise SourceError("there is no digest to check the download against")
    if (algorithm := algorithm or "sha256") not in _ALGORITHMS:
        raise SourceError(f"the digest's algorithm {algorithm} is not supported; use one of {', '.join(_ALGORITHMS)}")
    with io.BytesIO(data) if isinstance(data, bytes) else data.open("rb") as stream:
        actual = hashlib.file_digest(stream, algorithm).hexdigest()
    if actual != expected.lower():
        raise SourceError(f"the download has the digest {algorithm}:{actual}, and not {digest}")


def unpack(archive: bytes | Path, folder: Path, *, max_bytes: int = MAX_UNPACKED_BYTES) -> None:
    """Unpacks a tar file, compressed or not, over whatever `folder` holds."""
    folder.mkdir(parents=True, exist_ok=True)
    folder, size = folder.resolve(), 0
    try:
        with (
            io.BytesIO(archive) if isinstance(archive, bytes) else archive.open("rb") as stream,
            tarfile.open(fileobj=stream) as tar,
        ):
            for count, member in enumerate(tar):
                if (size := size + member.size) > max_bytes or count >= MAX_FILES:
                    raise SourceError(f"the archive holds more than {max_bytes // 2**20} MiB or {MAX_FILES} files")
                _extract(tar, member, folder)
    except (tarfile.TarError, EOFError, zlib.error, KeyError):
        raise SourceError("not a whole tar or tar.gz archive") from None
    except OSError as error:
        raise SourceError(f"the archive cannot be unpacked: {error.strerror or error}") from None
    check_links(folder)


def _extract(tar: tarfile.TarFile, member: tarfile.TarInfo, folder: Path) -> None:
    """Owners, modes and times are dropped."""
    name = Path(member.name)
    if name.is_absolute() or ".." in name.parts:
        raise SourceError(f"the archive's path {member.name} leaves its folder")
    if member.isdir():
        path_inside(folder, member.name).mkdir(parents=True, exist_ok=True)
        return
    target = path_inside(folder, str(name.parent)) / name.name
    target.parent.mkdir(parents=True, exist_ok=True)
    target.unlink(missing_ok=True)
    if member.issym():
        target.symlink_to(member.linkname)
    elif member.islnk():
        os.link(path_inside(folder, member.linkname), target)
    elif member.isfile() and (content := tar.extractfile(member)):
        with target.open("xb") as file:
            shutil.copyfileobj(content, file)
    else:
        raise SourceError(f"the archive's {member.name} is neither a file, a folder nor a link")


def path_inside(root: Path, relative: str, start: Path | None = None) -> Path:
    """The real path of `relative`, taken from `start` or else from `root`."""
    if "\0" in relative or Path(relative).is_absolute():
        raise SourceError(f"the path {relative!r} must be relative")
    path = Path(os.path.realpath((start or root) / relative))
    if not path.is_relative_to(os.path.realpath(root)):
        raise SourceError(f"the path {relative} leads outside the repository")
    return path


def entries_below(folder: Path | str, without: str = ".git") -> Iterator[os.DirEntry[str]]:
    """Files and links, in order. No link is followed."""
    with contextlib.suppress(FileNotFoundError, NotADirectoryError):
        for entry in sorted(os.scandir(folder), key=lambda each: each.name):
            if entry.name != without:
                yield from entries_below(entry.path, without) if entry.is_dir(follow_symlinks=False) else [entry]


def check_links(root: Path) -> None:
    """As in Argo CD, one link that is absolute or leads outside rejects the whole folder."""
    for link in (Path(each.path) for each in entries_below(root, without="") if each.is_symlink()):
        name, target = link.relative_to(root), link.readlink()
        climbs_out = Path(os.path.normpath(name.parent / target)).parts[:1] == ("..",)
        leads_out = not Path(os.path.realpath(link)).is_relative_to(os.path.realpath(root))
        if target.is_absolute() or climbs_out or leads_out:
            raise SourceError(f"the link {name} leads outside the repository")

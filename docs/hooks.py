"""Lets MkDocs build pages that are written for GitHub.

A link to a file or folder outside docs/ works there as it is. Here each gets a page of its own, below repository/.
"""

import posixpath
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

_CHECKOUT = Path(__file__).parents[1]
_OUTSIDE = "repository/"
# The path of a relative link. Code comes first, so that nothing in it is taken for one.
_LINK = re.compile(r"(`+).*?\1|(?<=\]\()(?!\w+:)(?P<path>[^)#\s]+)", re.DOTALL)
_CODE = re.compile(r"`[^`]*`")


def on_files(files: Files, config: MkDocsConfig) -> Files:
    unread = [(f"docs/{each.src_uri}", each.content_string) for each in files.documentation_pages()]
    for source, text in unread:
        for target in (_target(source, link["path"]) for link in _LINK.finditer(text) if link["path"]):
            if (
                (uri := _uri(target)).startswith(_OUTSIDE)
                and uri not in files.src_uris
                and (_CHECKOUT / target).exists()
            ):
                files.append(File.generated(config, uri, content=(content := _page_for(target))))
                unread.append((target, content))
    return files


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    uri = page.file.src_uri
    source = uri.removeprefix(_OUTSIDE) if uri.startswith(_OUTSIDE) else f"docs/{uri}"

    def on_the_site(link: re.Match[str]) -> str:
        return posixpath.relpath(_uri(_target(source, link["path"])), Path(uri).parent) if link["path"] else link[0]

    return "\n".join(map(_with_bare_pipes, _LINK.sub(on_the_site, markdown).split("\n")))


def _with_bare_pipes(line: str) -> str:
    """In a table, GitHub needs a backslash before a pipe even in code, where MkDocs would show it."""
    return _CODE.sub(lambda code: code[0].replace(r"\|", "|"), line) if line.startswith("|") else line


def _target(source: str, link: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(source), link))


def _uri(target: str) -> str:
    if target.startswith("docs/"):
        return target.removeprefix("docs/")
    return f"{_OUTSIDE}{target.removesuffix('.md')}.md"


def _page_for(target: str) -> str:
    path = _CHECKOUT / target
    if path.suffix == ".md":
        return path.read_text(encoding="utf-8")
    blocks = ["---\nsearch: {exclude: true}\n---", f"# `{target}`"]
    for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
        if file.is_file() and "__pycache__" not in file.parts:
            blocks += [f"## `{file.relative_to(path)}`"] * path.is_dir()
            blocks.append(f"````{file.suffix.lstrip('.')}\n{file.read_text(encoding='utf-8')}````")
    return "\n\n".join(blocks)

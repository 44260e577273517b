"""The manual's pages, and the code blocks in them."""

import re
import textwrap
from pathlib import Path
from typing import NamedTuple

CHECKOUT = Path(__file__).parents[2]
PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").glob("*.md"))]
SHELLS = ("sh", "bash", "shell", "console")
FENCE = re.compile(r"^(?P<indent> *)```(?P<language>\w*)\n(?P<text>.*?)^(?P=indent)```$", re.MULTILINE | re.DOTALL)


class Block(NamedTuple):
    language: str
    text: str


def blocks(page, *languages):
    found = [Block(each["language"], textwrap.dedent(each["text"])) for each in FENCE.finditer(page.read_text())]
    return [block for block in found if block.language in languages]


def command_lines(page):
    """Each shell command, on one line. In a `console` block, those are the lines after a prompt."""
    for language, text in blocks(page, *SHELLS):
        text = re.sub(r"(<<-?\s*'?(\w+)'?[^\n]*\n).*?^\2$", r"\1", text, flags=re.MULTILINE | re.DOTALL)
        for line in map(str.strip, text.replace("\\\n", " ").splitlines()):
            if line and not line.startswith("#") and (language != "console" or line.startswith("$ ")):
                yield line.removeprefix("$ ")

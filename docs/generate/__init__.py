"""The pages that `make generate` writes from the code. To change one, change the description where it is declared."""

from pathlib import Path

from docs.generate import commands, inputs, resources, settings


def generated() -> dict[Path, str]:
    pages = commands.pages() | settings.pages() | resources.pages() | inputs.pages()
    return {Path(__file__).parents[1] / name: text for name, text in pages.items()}

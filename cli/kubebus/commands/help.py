"""`--help`, laid out as kubectl's is. Typer's own shows Python's types, and would rewrap the examples.

A command's docstring has a summary line, any further paragraphs, and then `Examples:`.
"""

import inspect
import textwrap
from collections import defaultdict
from typing import Any

from typer.core import TyperArgument, TyperCommand, TyperGroup, TyperOption

Rows = list[tuple[str, str]]


def description_and_examples(command: TyperCommand | TyperGroup) -> tuple[str, str]:
    description, _, examples = inspect.cleandoc(command.help or "").partition("\n\nExamples:\n")
    return description, textwrap.dedent(examples)


def sections(command: TyperCommand | TyperGroup, context: Any) -> dict[str, Rows]:
    """Under each heading, the names and descriptions of subcommands, arguments or flags."""
    found: dict[str, Rows] = defaultdict(list)
    for name, member in getattr(command, "commands", {}).items():
        found[member.rich_help_panel or "Commands"].append((name, member.help.partition("\n")[0]))
    parameters = command.get_params(context)
    for argument in (each for each in parameters if isinstance(each, TyperArgument)):
        found["Arguments"].append((argument.display_name_raw, argument.help or ""))
    options = [each for each in parameters if isinstance(each, TyperOption) and not each.hidden]
    for option in sorted(options, key=lambda each: bool(each.rich_help_panel)):
        found[option.rich_help_panel or "Flags"].append((_spelling(option), _explanation(option)))
    return found


def _spelling(option: TyperOption) -> str:
    names = ", ".join(sorted(option.opts, key=len) + option.secondary_opts)
    value = option.metavar or "|".join(map(str, option.type_descriptor.choices or ()))
    return f"{'    ' * names.startswith('--')}{names} {value}".rstrip()


def _explanation(option: TyperOption) -> str:
    words = [option.help or "", "Required." * option.required, "Repeatable." * option.multiple]
    if option.secondary_opts:
        words.append(f"Default: {(option.opts if option.default else option.secondary_opts)[0]}.")
    elif option.default or option.envvar:
        default = f"{option.default:g}" if isinstance(option.default, float) else option.default
        sources = [option.envvar and f"${option.envvar}", default and str(default)]
        words.append(f"Default: {', or else '.join(map(str, filter(None, sources)))}.")
    return " ".join(filter(None, words))


def _write_help(command: TyperCommand | TyperGroup, context: Any, formatter: Any) -> None:
    description, examples = description_and_examples(command)
    formatter.write_text(description)
    formatter.write_paragraph()
    command.format_usage(context, formatter)
    if examples:
        formatter.write(f"\nExamples:\n{textwrap.indent(examples, '  ')}\n")
    for heading, rows in sections(command, context).items():
        with formatter.section(heading):
            formatter.write_dl(rows)


class Command(TyperCommand):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        _write_help(self, ctx, formatter)

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        pieces = []
        for each in self.params:
            if isinstance(each, TyperArgument):
                name = each.display_name_raw + "..." * (each.nargs != 1)
                pieces.append(name if each.required else f"[{name}]")
            elif isinstance(each, TyperOption) and each.required:
                pieces.append(_spelling(each).strip())
        return [*pieces, "[FLAGS]"]


class Group(TyperGroup):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        _write_help(self, ctx, formatter)
        formatter.write(f"\nFor a command's flags and examples: {ctx.command_path} COMMAND --help\n")

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return ["COMMAND", "[FLAGS]"]

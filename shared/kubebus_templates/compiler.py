"""gotpl's parser and compiler, corrected where they differ from Go's."""

import re
from collections.abc import Collection
from dataclasses import replace

from gotpl import TemplateSyntaxError
from gotpl.compile.instructions import InstructionArgument, OpCode, Program
from gotpl.parse import nodes
from gotpl.parse.lexer import lex
from gotpl.parse.parser import DEFAULT_LIMITS
from gotpl.parse.semantic import validate_template
from gotpl.parse.tokens import Token, TokenKind

from kubebus_templates.gotpl_adapter import Compiler, Parser

_HEX_INTEGER = re.compile(r"[+-]?0x(_?[0-9a-f])+", re.IGNORECASE)
# An escaped backslash, or a run of escapes that each stand for one byte.
_BYTE_ESCAPES = re.compile(r"\\\\|((?:\\x[0-9a-fA-F]{2}|\\[0-3][0-7]{2})+)")
_CLOSERS = {OpCode.PUSH_SCOPE: OpCode.POP_SCOPE, OpCode.ENTER_WITH: OpCode.EXIT_WITH}


def compile_program(source: str, functions: Collection[str]) -> Program:
    parsed = _PatchedParser(source, tuple(lex(source, functions=functions)), "", DEFAULT_LIMITS).parse_document()
    validate_template(source, parsed, functions=functions)
    definitions = tuple(
        Program(_PatchedCompiler().compile_list(definition.body), name=definition.name, source=source)
        for definition in parsed.definitions
    )
    return Program(_PatchedCompiler().compile_list(parsed.root), definitions=definitions, source=source)


class _PatchedParser(Parser):
    def advance(self) -> Token:
        token = super().advance()
        # gotpl takes the e of 0x1e for an exponent.
        if token.kind is TokenKind.NUMBER and _HEX_INTEGER.fullmatch(token.value):
            return replace(token, value=str(int(token.value, 16)))
        # It also takes each byte of "\xc3\xa9" for a character.
        if token.kind is TokenKind.STRING:
            return replace(token, value=_BYTE_ESCAPES.sub(_decode_bytes, token.value))
        return token

    def parse_term(self) -> nodes.TermNode:
        term = super().parse_term()
        if not isinstance(term, nodes.IdentifierNode) or self.peek().kind is not TokenKind.FIELD:
            return term
        # now.Year means (now).Year.
        fields, end = self.collect_following_fields(term.end)
        return nodes.ParenthesizedNode(_pipeline_of(term), fields, term.start, end)

    def parse_command(self, stop: set[TokenKind]) -> nodes.CommandNode:
        command = super().parse_command(stop)
        first, *rest = command.arguments
        if not isinstance(first, nodes.IdentifierNode) or first.name not in ("and", "or"):
            return command
        # Unless it is in parentheses, gotpl's `and` and `or` test a method itself rather than its result.
        wrapped = (
            nodes.ParenthesizedNode(_pipeline_of(term), (), term.start, term.end)
            if getattr(term, "fields", ())
            else term
            for term in rest
        )
        return replace(command, arguments=(first, *wrapped))

    def unexpected(self, token: Token) -> TemplateSyntaxError:
        """Names the token's kind, where gotpl quotes its text."""
        kind = "character" if token.kind is TokenKind.CHAR else token.kind.name.lower().replace("_", " ")
        return self.error(token, f"unexpected {kind}")


def _pipeline_of(term: nodes.TermNode) -> nodes.PipeNode:
    return nodes.PipeNode((), False, (nodes.CommandNode((term,), term.start, term.end),), term.start, term.end)


def _decode_bytes(match: re.Match[str]) -> str:
    if not match[1]:
        return match[0]
    text = match[1].encode().decode("unicode_escape").encode("latin-1").decode(errors="replace")
    return "".join(f"\\U{ord(character):08x}" for character in text)


class _PatchedCompiler(Compiler):
    """Gives each iteration of a loop its own scope, and has `break` and `continue` close the blocks that they leave.

    Without this, variables and the dot leak out of the loop.
    """

    def __init__(self) -> None:
        super().__init__()
        self._open_blocks: list[OpCode] = []
        self._ranges: list[nodes.RangeNode] = []
        self._depth_at_loop: list[int] = []

    def emit(self, opcode: OpCode, argument: InstructionArgument, source_start: int) -> int:
        if opcode in _CLOSERS:
            self._open_blocks.append(opcode)
        elif opcode in _CLOSERS.values():
            self._open_blocks.pop()
        return super().emit(opcode, argument, source_start)

    def emit_range(self, node: nodes.RangeNode) -> None:
        self._ranges.append(node)
        super().emit_range(node)
        self._ranges.pop()

    def emit_list(self, root: nodes.ListNode) -> None:
        if not self._ranges or root is not self._ranges[-1].body:
            super().emit_list(root)
            return
        start = self._ranges[-1].start
        self._depth_at_loop.append(len(self._open_blocks))
        self.emit(OpCode.PUSH_SCOPE, None, start)
        super().emit_list(root)
        self.emit(OpCode.POP_SCOPE, None, start)
        self._depth_at_loop.pop()

    def emit_loop_jump(self, source_start: int, *, is_break: bool) -> None:
        for opener in reversed(self._open_blocks[self._depth_at_loop[-1] :]):
            super().emit(_CLOSERS[opener], None, source_start)
        super().emit_loop_jump(source_start, is_break=is_break)

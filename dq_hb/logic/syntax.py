"""From a rule's text to its tree. The text is parsed for its structure, and is never run."""

import ast
import re
from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

from dq_hb.errors import DefinitionError

_TOKEN = re.compile(
    r"""\s*(?:(?P<number>(?>\d[\d_]*\.?\d*|\.\d+)(?:[eE][-+]?\d{1,2})?)(?![\w.{])
    |`(?P<quoted>[^`]+)`|(?P<word>(?:[^\W\d]|\{\w+\})(?:[\w.]|\{\w+\})*)
    |(?P<text>"[^"]*"|'[^']*')|(?P<sign>[<>=!]=|<>|[-+*/<>=(),:\[\]≤≥≠]))""",
    re.VERBOSE,
)
_SPELLINGS = {"=": "==", "<>": "!=", "≠": "!=", "≤": "<=", "≥": ">=", "[": "(", "]": ")"}
_RESERVED = ("and", "or", "not", "in", "if", "then")
_MOST_TOKENS = 2000
_MOST_DIGITS = 300
_MOST_MEMBERS = 2000
_MOST_NESTED_FAMILIES = 3
UNREADABLE = (
    "cannot be read. Write it like `a + b == c`, `a / b <= 0.5` or "
    "`if size == 'small' then a < 10`, with `backticks` around a name that has spaces."
)
_FAMILY = "should be written like `for x in (a, b, c): x >= 0`"


class Column(ast.expr):
    """A leaf of the tree that names a column."""

    __match_args__ = ("name",)

    def __init__(self, name: str, *, quoted: bool) -> None:
        self.name = name
        self.quoted = quoted


class Number(ast.expr):
    """A leaf that is a constant."""

    __match_args__ = ("value",)

    def __init__(self, value: Fraction) -> None:
        self.value = value


class Text(ast.expr):
    """A leaf that is a category."""

    def __init__(self, value: str) -> None:
        self.value = value


class _Token(NamedTuple):
    kind: str
    text: str
    start: int
    end: int

    @property
    def symbol(self) -> str | None:
        """How a sign or a bare word is spelt in the grammar."""
        if self.kind in ("sign", "word"):
            return _SPELLINGS.get(self.text, self.text.lower())
        return None

    @property
    def is_operand(self) -> bool:
        return self.kind != "sign" and self.symbol not in _RESERVED


def _tokens(rule: str) -> list[_Token]:
    tokens: list[_Token] = []
    rule = rule.rstrip()
    place = 0
    while place < len(rule):
        match = _TOKEN.match(rule, place)
        if not match:
            raise DefinitionError(f"cannot be read from {rule[place:].strip()[:20]!r} on")
        if len(tokens) > _MOST_TOKENS:
            raise DefinitionError(f"has more than {_MOST_TOKENS:,} parts")
        kind = str(match.lastgroup)
        text = match[kind][1:-1] if kind == "text" else match[kind]
        place = match.end()
        tokens.append(_Token(kind, text, place - len(match[0].lstrip()), place))
    return tokens


class FamilyMember(NamedTuple):
    """One of the rules that a `for` stands for, and what was put into it to make it."""

    rule: str
    choices: tuple[str, ...]


def family(rule: str) -> list[FamilyMember]:
    """The rules that `for x in (a, b): ...` stands for. Any other rule is its own one member."""
    found: list[FamilyMember] = []
    for member in _expanded(rule, ()):
        found.append(member)
        if len(found) > _MOST_MEMBERS:
            raise DefinitionError(f"stands for more than {_MOST_MEMBERS:,} rules")
    return found


def _expanded(rule: str, choices: tuple[str, ...]) -> Iterator[FamilyMember]:
    tokens = _tokens(rule)
    symbols = [token.symbol for token in tokens]
    # A column may be called "for", but no operand can then follow it.
    if symbols[:1] != ["for"] or len(tokens) < 2 or not tokens[1].is_operand or symbols[1] == "is":
        yield FamilyMember(rule, choices)
        return
    if len(choices) == _MOST_NESTED_FAMILIES:
        raise DefinitionError(f"has more than {_MOST_NESTED_FAMILIES} uses of `for`")
    colon = symbols.index(":") if ":" in symbols else 0
    if colon < 6 or [*symbols[2:4], symbols[colon - 1]] != ["in", "(", ")"]:
        raise DefinitionError(_FAMILY)
    listed = tokens[4 : colon - 1]
    if not all(token.is_operand for token in listed[::2]) or set(symbols[5 : colon - 1 : 2]) - {
        ","
    }:
        raise DefinitionError(_FAMILY)

    variable, body = tokens[1].text, tokens[colon + 1 :]
    slot = f"{{{variable}}}"
    names = [token for token in body if token.kind in ("word", "quoted")]
    if not any(slot in name.text or (name.kind, name.text) == ("word", variable) for name in names):
        raise DefinitionError(f"never uses {variable}. Within a name, write it as {slot}.")
    for choice in listed[::2]:
        member = _substituted(rule, body, variable, choice)
        yield from _expanded(member, (*choices, choice.text))


def _substituted(rule: str, body: list[_Token], variable: str, choice: _Token) -> str:
    """The text of a family's body, with one choice in place of the variable."""
    slot = f"{{{variable}}}"
    parts = []
    place = body[0].start
    for token in body:
        spelling = rule[token.start : token.end]
        if (token.kind, token.text) == ("word", variable):
            spelling = rule[choice.start : choice.end]
        elif token.kind in ("word", "quoted") and slot in token.text:
            name = token.text.replace(slot, choice.text)
            is_plain = token.kind == "word" and name.isidentifier()
            spelling = name if is_plain and name.lower() not in _RESERVED else f"`{name}`"
        parts += [rule[place : token.start], spelling]
        place = token.end
    return "".join(parts)


def tree_of(rule: str) -> ast.expr:
    """A rule as Python would parse it, with a `Column`, `Number` or `Text` for each operand.

    `if p then q` becomes `not p or q`, `a is missing` becomes `a is None`, and the only call is
    that of `sum`.
    """
    leaves: dict[str, ast.expr] = {}
    words = _in_python(_tokens(rule), leaves)
    if words[:1] == ["if"] and words.count("then") == 1:
        then = words.index("then")
        words = ["not", "(", *words[1:then], ")", "or", "(", *words[then + 1 :], ")"]
    if "if" in words or "then" in words or ":" in words:
        raise DefinitionError(UNREADABLE)
    try:
        tree = ast.parse(" ".join(words), mode="eval")
    except (SyntaxError, RecursionError, MemoryError):
        raise DefinitionError(UNREADABLE) from None
    for node in list(ast.walk(tree)):
        for name, child in ast.iter_fields(node):
            if isinstance(child, list):
                child[:] = [_leaf_for(item, leaves) for item in child]
            elif isinstance(child, ast.AST):
                setattr(node, name, _leaf_for(child, leaves))
    return tree.body


def _leaf_for(node: ast.AST, leaves: dict[str, ast.expr]) -> ast.AST:
    return leaves.get(node.id, node) if isinstance(node, ast.Name) else node


def _in_python(tokens: list[_Token], leaves: dict[str, ast.expr]) -> list[str]:
    """The tokens in Python's syntax, with a placeholder that `leaves` explains for each operand.

    `sum`, `is`, `given` and `missing` are words of the language only where no column could stand.
    """
    words: list[str] = []
    for place, token in enumerate(tokens):
        following = tokens[place + 1].symbol if place + 1 < len(tokens) else None
        previous = words[-1] if words else None
        if previous in ("is", "is not"):
            if token.symbol == "not" and previous == "is":
                words[-1] = "is not"
            elif token.symbol in ("given", "missing"):
                is_missing = (token.symbol == "missing") == (previous == "is")
                words[-1] = "is None" if is_missing else "is not None"
            else:
                raise DefinitionError("can follow `is` only with `given` or `missing`")
        elif token.symbol == "is" and (previous in leaves or previous == ")"):
            words.append("is")
        elif token.symbol == "sum" and following == "(":
            words.append("sum")
        elif not token.is_operand:
            words.append(str(token.symbol))
        elif following == "(":
            raise DefinitionError(
                f"cannot be read: {token.text[:20]}(...) is unknown. Only sum is."
            )
        else:
            words.append(f"_{place}")
            leaves[words[-1]] = _leaf(token)
    return words


def _leaf(token: _Token) -> ast.expr:
    if token.kind == "text":
        return Text(token.text)
    if token.kind == "number":
        if len(token.text) > _MOST_DIGITS:
            raise DefinitionError(f"has a number of more than {_MOST_DIGITS} digits")
        return Number(Fraction(token.text.replace("_", "")))
    if token.kind == "word" and "{" in token.text:
        raise DefinitionError(f"has {token.text[:40]}, but no `for` that gives it values")
    return Column(token.text, quoted=token.kind == "quoted")

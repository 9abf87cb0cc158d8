"""Rules from plain text. The text is parsed for its structure, and is never run."""

import ast
import re
from collections import Counter
from fractions import Fraction
from itertools import pairwise, product
from math import prod

from dq_hb.errors import DefinitionError
from dq_hb.logic.atoms import ONE, Atom, Clause, Linear, Member

_TOKEN = re.compile(
    r"""\s*(?:(?P<number>(?:\d[\d_]*\.?\d*|\.\d+)(?:[eE][-+]?\d{1,2})?)(?![\w.])
    |`(?P<quoted>[^`]+)`|(?P<word>[^\W\d][\w.]*)|"(?P<text>[^"]*)"|'(?P<text2>[^']*)'
    |(?P<sign>[<>=!]=|<>|[-+*/<>=(),\[\]≤≥≠]))""",
    re.VERBOSE,
)
_SPELLINGS = {"=": "==", "<>": "!=", "≠": "!=", "≤": "<=", "≥": ">=", "[": "(", "]": ")"}
_WORDS = ("and", "or", "not", "in", "if", "then")
_MOST_TOKENS, _MOST_CLAUSES = 2000, 1000
Terms = dict[int, Fraction]
Clauses = list[Clause]


class Parser:
    """Numbers the fields and their categories as it meets them, over all of a set of rules."""

    def __init__(self, tolerance: float) -> None:
        self.fields: list[str] = []
        self.categories: dict[int, list[str]] = {}
        self._numeric: set[int] = set()
        self._tolerance = Fraction(str(tolerance))
        self._leaves: dict[str, int | Fraction | str] = {}

    def parse(self, rule: str) -> tuple[Clauses, Clauses]:
        """The clauses of a rule, and those of its negation."""
        tokens = self._tokens(rule)
        if tokens[:1] == ["if"] and tokens.count("then") == 1:
            tokens = ["not", "(", *" ".join(tokens[1:]).replace("then", ") or (").split(), ")"]
        try:
            tree = ast.parse(" ".join(tokens), mode="eval").body
            return self._clauses(tree, negated=False), self._clauses(tree, negated=True)
        except (SyntaxError, RecursionError, MemoryError):
            raise DefinitionError(
                "cannot be read. Write it like `a + b == c`, `a <= 0.5 * b` or "
                "`if size == 'small' then a < 10`, with `backticks` around a name that has spaces."
            ) from None

    def _tokens(self, rule: str) -> list[str]:
        """The rule with a placeholder for every name, number and text."""
        tokens: list[str] = []
        place, rule = 0, rule.rstrip()
        while place < len(rule):
            if not (match := _TOKEN.match(rule, place)):
                raise DefinitionError(f"cannot be read from {rule[place:].strip()[:20]!r} on")
            if len(tokens) > _MOST_TOKENS:
                raise DefinitionError(f"has more than {_MOST_TOKENS:,} parts")
            place, kind = match.end(), str(match.lastgroup)
            text = match[kind]
            if kind == "sign" or (kind == "word" and text.lower() in _WORDS):
                tokens.append(_SPELLINGS.get(text, text.lower()))
                continue
            tokens.append(f"_{len(self._leaves)}")
            if kind in ("word", "quoted"):
                self.fields += [text] * (text not in self.fields)
                self._leaves[tokens[-1]] = self.fields.index(text)
            else:
                self._leaves[tokens[-1]] = (
                    Fraction(text.replace("_", "")) if kind == "number" else text
                )
        return tokens

    def _clauses(self, node: ast.expr, *, negated: bool) -> Clauses:
        match node:
            case ast.UnaryOp(ast.Not(), inner):
                return self._clauses(inner, negated=not negated)
            case ast.BoolOp(joint, parts):
                each = [self._clauses(part, negated=negated) for part in parts]
                return _all(each) if isinstance(joint, ast.And) != negated else _any(each)
            case ast.Compare(left, signs, rights):
                pairs = zip(signs, pairwise([left, *rights]), strict=True)
                each = [self._compare(sign, *sides, negated=negated) for sign, sides in pairs]
                return _any(each) if negated else _all(each)
        raise DefinitionError("compares nothing. It needs ==, !=, <, <=, >, >= or in.")

    def _compare(
        self, sign: ast.cmpop, left: ast.expr, right: ast.expr, *, negated: bool
    ) -> Clauses:
        negated ^= isinstance(sign, ast.NotEq | ast.NotIn)
        listed = isinstance(sign, ast.In | ast.NotIn)
        if self._text(left) is not None:
            left, right = right, left
        options = right.elts if listed and isinstance(right, ast.Tuple) else [right]
        texts = [self._text(option) for option in options]
        if any(text is not None for text in texts):
            if None in texts or not isinstance(sign, ast.Eq | ast.NotEq | ast.In | ast.NotIn):
                raise DefinitionError("can compare text only by ==, != and in, and only with text")
            return [(self._member(left, list(map(str, texts)), inside=not negated),)]
        each = [self._linear(sign, left, option) for option in options]
        if negated:
            return [tuple(other for atom in own for other in atom.opposites()) for own in each]
        return _any([[(atom,) for atom in own] for own in each])

    def _text(self, node: ast.expr) -> str | None:
        leaf = self._leaves[node.id] if isinstance(node, ast.Name) else None
        return leaf if isinstance(leaf, str) else None

    def _member(self, node: ast.expr, texts: list[str], *, inside: bool) -> Member:
        field = self._leaves[node.id] if isinstance(node, ast.Name) else None
        if not isinstance(field, int):
            raise DefinitionError("compares text with something other than a column")
        known = self.categories.setdefault(field, [])
        known += [text for text in dict.fromkeys(texts) if text not in known]
        self._require_one_kind(field)
        return Member(field, frozenset(map(known.index, texts)), inside)

    def _require_one_kind(self, field: int) -> None:
        if field in self._numeric and field in self.categories:
            raise DefinitionError(f"{self.fields[field]} is used both as a number and as text")

    def _linear(self, sign: ast.cmpop, left: ast.expr, right: ast.expr) -> list[Linear]:
        """The atoms that together say the same as a comparison."""
        if isinstance(sign, ast.Gt | ast.GtE):
            left, right = right, left
        terms = _sum(self._terms(left), _times(self._terms(right), Fraction(-1)))
        count = sum(field != ONE and value != 0 for field, value in terms.items())
        if not count:
            raise DefinitionError("has a comparison that depends on no column")
        if isinstance(sign, ast.Lt | ast.Gt):
            return [Linear.of(terms, "<")]
        # One figure against a constant owes nothing to rounding.
        slack = {ONE: -self._tolerance * (count > 1)}
        if isinstance(sign, ast.LtE | ast.GtE):
            return [Linear.of(_sum(terms, slack), "<=")]
        if not slack[ONE]:
            return [Linear.of(terms, "==")]
        return [Linear.of(_sum(own, slack), "<=") for own in (terms, _times(terms, Fraction(-1)))]

    def _terms(self, node: ast.expr) -> Terms:
        match node:
            case ast.Name(name) if isinstance(leaf := self._leaves[name], Fraction):
                return {ONE: leaf}
            case ast.Name(name) if isinstance(leaf := self._leaves[name], int):
                self._numeric.add(leaf)
                self._require_one_kind(leaf)
                return {leaf: Fraction(1)}
            case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, inner):
                return _times(self._terms(inner), Fraction(-1 if isinstance(sign, ast.USub) else 1))
            case ast.BinOp(left, ast.Add() | ast.Sub() as sign, right):
                factor = Fraction(-1 if isinstance(sign, ast.Sub) else 1)
                return _sum(self._terms(left), _times(self._terms(right), factor))
            case ast.BinOp(left, ast.Mult() | ast.Div() as sign, right):
                first, second = self._terms(left), self._terms(right)
                if isinstance(sign, ast.Mult) and first.keys() == {ONE}:
                    return _times(second, first[ONE])
                if second.keys() == {ONE} and (second[ONE] or isinstance(sign, ast.Mult)):
                    return _times(first, second[ONE] ** (1 if isinstance(sign, ast.Mult) else -1))
        raise DefinitionError(
            "is not linear: columns can only be added, and multiplied or divided by numbers. "
            "Write a ratio such as a / b <= 2 as a <= 2 * b."
        )


def _sum(first: Terms, second: Terms) -> Terms:
    total = Counter(first)
    total.update(second)
    return {field: Fraction(value) for field, value in total.items()}


def _times(terms: Terms, factor: Fraction) -> Terms:
    return {field: value * factor for field, value in terms.items()}


def _all(parts: list[Clauses]) -> Clauses:
    return [clause for part in parts for clause in part]


def _any(parts: list[Clauses]) -> Clauses:
    if prod(map(len, parts)) > _MOST_CLAUSES:
        raise DefinitionError("has too many alternatives. Split it into simpler rules.")
    joined: list[list[Atom]] = [
        [atom for own in choice for atom in own] for choice in product(*parts)
    ]
    return [tuple(dict.fromkeys(atoms)) for atoms in joined]

"""Rules from plain text. The text is parsed for its structure, and is never run."""

import ast
import re
from fractions import Fraction
from itertools import chain, pairwise, product
from math import prod

from dq_hb.errors import DefinitionError
from dq_hb.logic.atoms import ONE, Clause, Linear, Member

_TOKEN = re.compile(
    r"""\s*(?:(?P<number>(?:\d[\d_]*\.?\d*|\.\d+)(?:[eE][-+]?\d{1,2})?)(?![\w.])
    |`(?P<quoted>[^`]+)`|(?P<word>[^\W\d][\w.]*)|"(?P<text>[^"]*)"|'(?P<single_quoted_text>[^']*)'
    |(?P<sign>[<>=!]=|<>|[-+*/<>=(),\[\]≤≥≠]))""",
    re.VERBOSE,
)
_SPELLINGS = {"=": "==", "<>": "!=", "≠": "!=", "≤": "<=", "≥": ">=", "[": "(", "]": ")"}
_WORDS = ("and", "or", "not", "in", "if", "then")
_MOST_TOKENS = 2000
_MOST_CLAUSES = 1000

# A linear expression's coefficients by field, with its constant under `ONE`.
Terms = dict[int, Fraction]
Clauses = list[Clause]


class Parser:
    """Numbers the fields and their categories as it meets them, over all of a set of rules."""

    def __init__(self, tolerance: float) -> None:
        self.fields: list[str] = []
        self.categories: dict[int, list[str]] = {}
        self._numeric: set[int] = set()
        self._tolerance = tolerance
        # What each placeholder stands for: a field's number, a constant or a text.
        self._leaves: dict[str, int | Fraction | str] = {}

    def parse(self, rule: str) -> tuple[Clauses, Clauses]:
        """The clauses of a rule, and those of its negation."""
        tokens = self._tokens(rule)
        if tokens[:1] == ["if"] and tokens.count("then") == 1:
            then = tokens.index("then")
            tokens = ["not", "(", *tokens[1:then], ")", "or", "(", *tokens[then + 1 :], ")"]
        try:
            tree = ast.parse(" ".join(tokens), mode="eval").body
            return self._clauses(tree, negated=False), self._clauses(tree, negated=True)
        except (SyntaxError, RecursionError, MemoryError):
            raise DefinitionError(
                "cannot be read. Write it like `a + b == c`, `a <= 0.5 * b` or "
                "`if size == 'small' then a < 10`, with `backticks` around a name that has spaces."
            ) from None

    def _tokens(self, rule: str) -> list[str]:
        """The rule in Python's syntax, with a placeholder for every name, number and text."""
        tokens: list[str] = []
        rule = rule.rstrip()
        place = 0
        while place < len(rule):
            match = _TOKEN.match(rule, place)
            if not match:
                raise DefinitionError(f"cannot be read from {rule[place:].strip()[:20]!r} on")
            if len(tokens) > _MOST_TOKENS:
                raise DefinitionError(f"has more than {_MOST_TOKENS:,} parts")
            place = match.end()
            kind = str(match.lastgroup)
            text = match[kind]
            if kind == "sign" or (kind == "word" and text.lower() in _WORDS):
                tokens.append(_SPELLINGS.get(text, text.lower()))
            else:
                placeholder = f"_{len(self._leaves)}"
                self._leaves[placeholder] = self._leaf(kind, text)
                tokens.append(placeholder)
        return tokens

    def _leaf(self, kind: str, text: str) -> int | Fraction | str:
        if kind == "number":
            return Fraction(text.replace("_", ""))
        if kind in ("word", "quoted"):
            if text not in self.fields:
                self.fields.append(text)
            return self.fields.index(text)
        return text

    def _clauses(self, node: ast.expr, *, negated: bool) -> Clauses:
        match node:
            case ast.UnaryOp(ast.Not(), inner):
                return self._clauses(inner, negated=not negated)
            case ast.BoolOp(operator, operands):
                parts = [self._clauses(operand, negated=negated) for operand in operands]
                needs_all = isinstance(operator, ast.Or if negated else ast.And)
                return _all(parts) if needs_all else _any(parts)
            case ast.Compare(left, signs, rights):
                pairs = zip(signs, pairwise([left, *rights]), strict=True)
                parts = [self._compare(sign, *sides, negated=negated) for sign, sides in pairs]
                return _any(parts) if negated else _all(parts)
        raise DefinitionError("compares nothing. It needs ==, !=, <, <=, >, >= or in.")

    def _compare(
        self, sign: ast.cmpop, left: ast.expr, right: ast.expr, *, negated: bool
    ) -> Clauses:
        if isinstance(sign, ast.NotEq | ast.NotIn):
            negated = not negated
        if self._text(left) is not None:
            left, right = right, left
        if isinstance(sign, ast.In | ast.NotIn) and isinstance(right, ast.Tuple):
            options = right.elts
        else:
            options = [right]

        texts = [text for text in map(self._text, options) if text is not None]
        if texts:
            tests_equality = isinstance(sign, ast.Eq | ast.NotEq | ast.In | ast.NotIn)
            if len(texts) < len(options) or not tests_equality:
                raise DefinitionError("can compare text only by ==, != and in, and only with text")
            return [(self._member(left, texts, inside=not negated),)]
        # The comparison holds if all of the atoms of any one option do.
        by_option = [self._linear(sign, left, option) for option in options]
        if negated:
            return [_some_fails(atoms) for atoms in by_option]
        return _any([[(atom,) for atom in atoms] for atoms in by_option])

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
        """The atoms that together amount to a comparison."""
        if isinstance(sign, ast.Gt | ast.GtE):
            left, right = right, left
        terms = _sum(self._terms(left), _negated(self._terms(right)))
        fields = [field for field, coefficient in terms.items() if field != ONE and coefficient]
        if not fields:
            raise DefinitionError("has a comparison that depends on no column")
        if isinstance(sign, ast.Lt | ast.Gt):
            return [Linear.of(terms, "<")]
        # One figure against a constant owes nothing to rounding.
        tolerance = Fraction(str(self._tolerance)) if len(fields) > 1 else Fraction(0)
        slack = {ONE: -tolerance}
        if isinstance(sign, ast.LtE | ast.GtE):
            return [Linear.of(_sum(terms, slack), "<=")]
        if tolerance == 0:
            return [Linear.of(terms, "==")]
        return [Linear.of(_sum(side, slack), "<=") for side in (terms, _negated(terms))]

    def _terms(self, node: ast.expr) -> Terms:
        match node:
            case ast.Name(name):
                leaf = self._leaves[name]
                if isinstance(leaf, Fraction):
                    return {ONE: leaf}
                if isinstance(leaf, int):
                    self._numeric.add(leaf)
                    self._require_one_kind(leaf)
                    return {leaf: Fraction(1)}
            case ast.UnaryOp(ast.UAdd(), inner):
                return self._terms(inner)
            case ast.UnaryOp(ast.USub(), inner):
                return _negated(self._terms(inner))
            case ast.BinOp(left, ast.Add(), right):
                return _sum(self._terms(left), self._terms(right))
            case ast.BinOp(left, ast.Sub(), right):
                return _sum(self._terms(left), _negated(self._terms(right)))
            case ast.BinOp(left, ast.Mult(), right):
                first = self._terms(left)
                second = self._terms(right)
                if _is_constant(first):
                    return _times(second, first[ONE])
                if _is_constant(second):
                    return _times(first, second[ONE])
            case ast.BinOp(left, ast.Div(), right):
                dividend = self._terms(left)
                divisor = self._terms(right)
                if _is_constant(divisor) and divisor[ONE] != 0:
                    return _times(dividend, 1 / divisor[ONE])
        raise DefinitionError(
            "is not linear: columns can only be added, and multiplied or divided by numbers. "
            "Write a ratio such as a / b <= 2 as a <= 2 * b."
        )


def _is_constant(terms: Terms) -> bool:
    return terms.keys() == {ONE}


def _sum(first: Terms, second: Terms) -> Terms:
    zero = Fraction(0)
    return {field: first.get(field, zero) + second.get(field, zero) for field in first | second}


def _times(terms: Terms, factor: Fraction) -> Terms:
    return {field: coefficient * factor for field, coefficient in terms.items()}


def _negated(terms: Terms) -> Terms:
    return _times(terms, Fraction(-1))


def _some_fails(atoms: list[Linear]) -> Clause:
    return tuple(opposite for atom in atoms for opposite in atom.opposites())


def _all(parts: list[Clauses]) -> Clauses:
    """The clauses that say that every part holds."""
    return [clause for part in parts for clause in part]


def _any(parts: list[Clauses]) -> Clauses:
    """The clauses that say that some part holds: one for each way to take a clause of each."""
    if prod(map(len, parts)) > _MOST_CLAUSES:
        raise DefinitionError("has too many alternatives. Split it into simpler rules.")
    return [tuple(dict.fromkeys(chain(*choice))) for choice in product(*parts)]

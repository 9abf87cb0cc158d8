"""From the trees of some rules to their clauses."""

import ast
import operator
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from functools import reduce
from itertools import chain, pairwise, product
from math import prod
from typing import Self

from dq_hb.errors import DefinitionError
from dq_hb.logic.algebra import Quotient, Terms, added, fields_in, negated
from dq_hb.logic.atoms import ONE, ROUNDING, Atom, Clause, Given, Linear, Member, Polynomial, Sense
from dq_hb.logic.syntax import UNREADABLE, Column, Number, Text
from dq_hb.stats import FLOAT32_ROUNDING

Clauses = list[Clause]
# The categories of a yes/no field, in the order of their numbers.
TRUTHS = ["false", "true"]
_MOST_CLAUSES = 1000
_NUMBER, _TEXT, _YES_NO = "a number", "text", "yes or no"
_SIGNS = {ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="}
_SIGNS |= {ast.In: "==", ast.NotIn: "!="}
_OPPOSITES = {"==": "!=", "!=": "==", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}
_OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}


@dataclass
class Parser:
    """Numbers the fields and their categories, over all of a set of rules.

    Attributes:
        tested: The columns that some rule calls `given` or `missing`.
        summed: The columns that stand in some `sum`.
        named_like_truths: Any "true" and "false" that the rules use as columns.
        coarse: The columns that hold only about seven digits.
        numbers: Each field's number, by its name.
        kinds: By field, whether it is used as a number, as text or as yes or no.
    """

    tolerance: Fraction
    tested: set[str]
    summed: set[str]
    named_like_truths: set[str]
    coarse: frozenset[str]
    numbers: dict[str, int] = field(default_factory=dict)
    kinds: dict[int, str] = field(default_factory=dict)
    categories: dict[int, list[str]] = field(default_factory=dict)

    @classmethod
    def of(cls, trees: Iterable[ast.expr], tolerance: float, coarse: frozenset[str]) -> Self:
        """A parser for some rules. What one says of a column bears on how the others read it."""
        tested, summed = set(), set()
        truth_places, possible_truths = set(), []
        for node in chain.from_iterable(map(ast.walk, trees)):
            match node:
                case ast.Compare(Column(name), [ast.Is() | ast.IsNot()]):
                    tested.add(name)
                case ast.Compare(Column() as left, [ast.Eq() | ast.NotEq()], [Column() as right]):
                    truth_places |= {left, right}
                case ast.Call():
                    summed |= {leaf.name for leaf in ast.walk(node) if isinstance(leaf, Column)}
                case Column(name) if name.lower() in TRUTHS and not node.quoted:
                    possible_truths.append(node)
        columns = {leaf.name for leaf in possible_truths if leaf not in truth_places}
        return cls(Fraction(str(tolerance)), tested, summed, columns, coarse)

    @property
    def yes_no(self) -> frozenset[int]:
        """The fields that are used as yes or no."""
        return frozenset(number for number, kind in self.kinds.items() if kind == _YES_NO)

    @property
    def optional(self) -> list[int]:
        """The fields in which a blank is an answer, and no gap."""
        return sorted(self.numbers[name] for name in self.tested | self.summed)

    def parse(self, tree: ast.expr) -> Clauses:
        """The clauses of a rule."""
        try:
            return self._clauses(tree, negate=False)
        except RecursionError:
            raise DefinitionError("is nested too deeply. Split it into simpler rules.") from None

    def _field(self, name: str, kind: str | None) -> int:
        number = self.numbers.setdefault(name, len(self.numbers))
        if kind and self.kinds.setdefault(number, kind) != kind:
            first, second = sorted([kind, self.kinds[number]])
            raise DefinitionError(f"{name} is used both as {first} and as {second}")
        return number

    def _clauses(self, node: ast.expr, *, negate: bool) -> Clauses:
        match node:
            case ast.UnaryOp(ast.Not(), inner):
                return self._clauses(inner, negate=not negate)
            case ast.BoolOp(joint, operands):
                parts = [self._clauses(operand, negate=negate) for operand in operands]
                needs_all = isinstance(joint, ast.Or if negate else ast.And)
                return _all(parts) if needs_all else _any(parts)
            case Column():
                return self._answer(node, yes=not negate)
            case ast.Compare(Column(name), [ast.Is() | ast.IsNot() as test]):
                return [(Given(self._field(name, None), isinstance(test, ast.IsNot) != negate),)]
            case ast.Compare(left, signs, rights):
                pairs = zip(signs, pairwise([left, *rights]), strict=True)
                parts = [self._compare(sign, *sides, negate=negate) for sign, sides in pairs]
                return _any(parts) if negate else _all(parts)
        raise DefinitionError("compares nothing. It needs ==, !=, <, <=, >, >=, in or is.")

    def _compare(
        self, test: ast.cmpop, left: ast.expr, right: ast.expr, *, negate: bool
    ) -> Clauses:
        if type(test) not in _SIGNS:
            raise DefinitionError("can say `is given` or `is missing` only of one column")
        # Negating comes before the tolerance, so that `not a > b` is the same rule as `a <= b`.
        sign = _OPPOSITES[_SIGNS[type(test)]] if negate else _SIGNS[type(test)]
        is_equality = sign in ("==", "!=")
        if isinstance(left, Text) or (is_equality and self._truth(left) is not None):
            left, right = right, left
        if is_equality and isinstance(left, Column) and (truth := self._truth(right)) is not None:
            return self._answer(left, yes=truth == (sign == "=="))
        options = [right]
        if isinstance(test, ast.In | ast.NotIn) and isinstance(right, ast.Tuple):
            options = right.elts
        if not options:
            raise DefinitionError("has an empty list after `in`")

        texts = [option.value for option in options if isinstance(option, Text)]
        if texts:
            if len(texts) < len(options) or not is_equality:
                raise DefinitionError("can compare text only by ==, != and in, and only with text")
            return self._member(left, texts, inside=sign == "==")
        parts = [self._numbers(sign, left, option) for option in options]
        return _all(parts) if sign == "!=" else _any(parts)

    def _truth(self, node: ast.expr) -> bool | None:
        """What a `true` or `false` stands for. None for anything else."""
        if not isinstance(node, Column) or node.quoted or node.name in self.named_like_truths:
            return None
        return {"false": False, "true": True}.get(node.name.lower())

    def _answer(self, column: Column, *, yes: bool) -> Clauses:
        number = self._field(column.name, _YES_NO)
        self.categories[number] = TRUTHS
        return [(Member(number, frozenset([int(yes)]), inside=True), *self._if_blank(column))]

    def _member(self, node: ast.expr, texts: list[str], *, inside: bool) -> Clauses:
        if not isinstance(node, Column):
            raise DefinitionError("compares text with something other than a column")
        number = self._field(node.name, _TEXT)
        known = self.categories.setdefault(number, [])
        known += [text for text in dict.fromkeys(texts) if text not in known]
        return [(Member(number, frozenset(map(known.index, texts)), inside), *self._if_blank(node))]

    def _if_blank(self, column: Column) -> Clause:
        """The atom that excuses a comparison where the column is blank, if the rules allow that."""
        return (
            (Given(self.numbers[column.name], given=False),) if column.name in self.tested else ()
        )

    def _numbers(self, sign: str, left: ast.expr, right: ast.expr) -> Clauses:
        """The clauses of a comparison of numbers, which does not apply to an allowed blank."""
        difference = self._value(left) - self._value(right)
        clauses = self._quotient(difference, sign)
        columns = [*_outside_sums(left), *_outside_sums(right)]
        excuses = [atom for column in columns for atom in self._if_blank(column)]
        fields = fields_in(difference.numerator) | fields_in(difference.denominator)
        if len(fields) == 1:
            summed = [self.numbers[column.name] for column in columns if column.name in self.summed]
            excuses += [Given(number, given=False) for number in summed if number in fields]
            # A limit that zero meets needs no excuse, and so stays plainly linear.
            at_zero = difference.numerator.get((), 0)
            if not difference.divisions and _is_true(at_zero, sign):
                excuses = [atom for atom in excuses if atom.fields != 1 << min(fields)]
        return _any([clauses, [tuple(excuses)]])

    def _quotient(self, difference: Quotient, sign: str) -> Clauses:
        """A comparison with zero. It fails on a non-zero over zero, and does not apply to 0 / 0."""
        numerator, denominator = difference.numerator, difference.denominator
        if not difference.divisions:
            if not fields_in(numerator):
                raise DefinitionError("has a comparison that depends on no column")
            return self._sign(numerator, sign, self.tolerance)
        divisors = [divisor for _, divisor in difference.divisions if divisor != denominator]
        undefined = [self._sign(divisor, "==") for divisor in divisors]
        if_positive = [self._sign(denominator, "<="), self._sign(numerator, sign, self.tolerance)]
        turned = self._sign(negated(numerator), sign, self.tolerance)
        clauses = _any([*if_positive, *undefined])
        clauses += _any([self._sign(denominator, ">="), turned, *undefined])
        for dividend, divisor in difference.divisions:
            clauses += _any([self._sign(divisor, "!="), self._sign(dividend, "==")])
        return clauses

    def _sign(self, terms: Terms, sign: str, tolerance: Fraction = Fraction(0)) -> Clauses:
        """The clauses that compare some terms with zero."""
        fields = fields_in(terms)
        if not fields:
            return [] if _is_true(terms.get((), 0), sign) else [()]
        if sign in (">", ">="):
            return self._sign(negated(terms), sign.replace(">", "<"), tolerance)
        if sign == "!=":
            return [(self._atom(terms, "<"), self._atom(negated(terms), "<"))]
        if sign == "<":
            return [(self._atom(terms, "<"),)]
        # One figure against a constant owes nothing to rounding.
        if not tolerance or len(fields) == 1:
            return [(self._atom(terms, "==" if sign == "==" else "<="),)]
        sides = [terms, negated(terms)] if sign == "==" else [terms]
        return [(self._atom(added(side, {(): -tolerance}), "<="),) for side in sides]

    def _atom(self, terms: Terms, sense: Sense) -> Atom:
        fields = fields_in(terms)
        rounding = ROUNDING
        if any(self.numbers.get(name) in fields for name in self.coarse):
            # One figure against a constant need only be the nearest such float to it.
            rounding = FLOAT32_ROUNDING if len(fields) > 1 else FLOAT32_ROUNDING / 4
        if any(len(factors) > 1 for factors in terms):
            return Polynomial(tuple(sorted(terms.items())), sense, rounding)
        by_field = {factors[0] if factors else ONE: value for factors, value in terms.items()}
        return Linear.of(by_field, sense, rounding)

    def _value(self, node: ast.expr) -> Quotient:
        match node:
            case Number(number):
                return Quotient.of_number(number)
            case Column(name):
                return Quotient.of_field(self._field(name, _NUMBER))
            case ast.UnaryOp(ast.UAdd(), inner):
                return self._value(inner)
            case ast.UnaryOp(ast.USub(), inner):
                return -self._value(inner)
            case ast.BinOp(left, operation, right) if type(operation) in _OPERATORS:
                value: Quotient = _OPERATORS[type(operation)](self._value(left), self._value(right))
                return value
            case ast.Call(ast.Name("sum"), [_, *_] as parts):
                return reduce(operator.add, map(self._value, parts))
            case Text():
                raise DefinitionError("does arithmetic on text")
        raise DefinitionError(UNREADABLE)


def _outside_sums(node: ast.AST) -> Iterator[Column]:
    if isinstance(node, Column):
        yield node
    elif not isinstance(node, ast.Call):
        for child in ast.iter_child_nodes(node):
            yield from _outside_sums(child)


def _is_true(number: Fraction | int, sign: str) -> bool:
    """Whether a number compares so with zero."""
    if number == 0:
        return sign in ("==", "<=", ">=")
    return sign in (("!=", "<", "<=") if number < 0 else ("!=", ">", ">="))


def _all(parts: list[Clauses]) -> Clauses:
    """The clauses that say that every part holds."""
    return [clause for part in parts for clause in part]


def _any(parts: list[Clauses]) -> Clauses:
    """The clauses that say that some part holds: one for each way to take a clause of each."""
    if prod(map(len, parts)) > _MOST_CLAUSES:
        raise DefinitionError("has too many alternatives. Split it into simpler rules.")
    return [tuple(dict.fromkeys(chain(*choice))) for choice in product(*parts)]

"""Load YAML, but refuse what would take too long to build or to walk through."""

from pathlib import Path
from typing import Any, NamedTuple

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.composer import Composer
from ruamel.yaml.constructor import ConstructorError, SafeConstructor
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode
from ruamel.yaml.reader import ReaderError

from dq_hb.errors import DefinitionError, shortened

_MOST_LEVELS = 50
# Aliases may multiply a document's values by this: enough for a long list that every check uses.
_MOST_GROWTH = 200
# What ruamel.yaml lets through from Python for text such as 2025-13-01, `!!bool x` or `%YAML 1.9`.
_PYTHON_ERRORS = (ValueError, TypeError, LookupError, OverflowError, AssertionError)


def load(source: Path | str) -> Any:
    """A file's or a text's value. Any fault in it is a `DefinitionError`."""
    yaml = YAML(typ="safe", pure=True)
    yaml.Composer = _LimitedComposer
    yaml.Constructor = _Constructor
    try:
        return yaml.load(source)
    except DefinitionError:
        raise
    except OSError as error:
        raise DefinitionError(f"cannot be read: {error.strerror}") from None
    except ReaderError as error:
        raise DefinitionError(
            f"is not UTF-8 text, at position {error.position:,}. Save it as UTF-8."
        ) from None
    except (YAMLError, *_PYTHON_ERRORS) as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", error)
        place = f"line {mark.line + 1}: " if mark else ""
        hint = ""
        if str(problem).startswith("mapping values"):
            hint = ". On this line and the one above, check the indent and the space after a colon."
        raise DefinitionError(f"{place}not valid YAML or JSON: {problem}{hint}") from None


class _Extent(NamedTuple):
    """How large a node is, once its aliases are written out."""

    values: int
    levels: int


class _LimitedComposer(Composer):
    """Measures each node as it is read. `YAML.max_depth` would not follow aliases."""

    def __init__(self, loader: Any = None) -> None:
        super().__init__(loader)
        self.warn_double_anchors = False  # YAML allows an anchor to be used again
        self._level = 0
        self._extents: dict[int, _Extent] = {}

    def compose_node(self, parent: Any, index: Any) -> Any:
        event = self.parser.peek_event()
        place = f"line {event.start_mark.line + 1}"
        too_deep = f"{place}: is nested more than {_MOST_LEVELS} levels deep"
        if self._level >= _MOST_LEVELS:
            raise DefinitionError(too_deep)
        self._level += 1
        node = super().compose_node(parent, index)
        self._level -= 1
        if id(node) not in self._extents:
            if node.end_mark is None:  # it is still being read
                raise DefinitionError(f"{place}: the alias *{event.anchor} is inside its own value")
            self._extents[id(node)] = self._measure(node)
        extent = self._extents[id(node)]
        if self._level + extent.levels > _MOST_LEVELS:
            raise DefinitionError(too_deep)
        if extent.values > _MOST_GROWTH * len(self._extents):
            raise DefinitionError(
                f"{place}: aliases make the document over {_MOST_GROWTH} times as large as it is "
                "written. Do not nest them so deeply."
            )
        return node

    def _measure(self, node: Node) -> _Extent:
        if isinstance(node, ScalarNode):
            return _Extent(values=1, levels=1)
        children = node.value
        if isinstance(node, MappingNode):
            children = [child for pair in node.value for child in pair]
        extents = [self._extents[id(child)] for child in children]
        return _Extent(
            values=1 + sum(extent.values for extent in extents),
            levels=1 + max((extent.levels for extent in extents), default=0),
        )


class _Constructor(SafeConstructor):
    """Gives the line of a value that cannot be built."""

    def construct_object(self, node: Any, deep: bool = False) -> Any:
        if not isinstance(node, ScalarNode):
            return super().construct_object(node, deep)
        try:
            value = super().construct_object(node, deep)
            if isinstance(value, str):
                # JSON escapes a rare character as two halves, which YAML does not join.
                return value.encode("utf-16", "surrogatepass").decode("utf-16")
        except _PYTHON_ERRORS:
            kind = str(node.tag).rpartition(":")[2].replace("timestamp", "date")
            problem = f"{shortened(node.value)} is no {kind}"
            raise ConstructorError(problem=problem, problem_mark=node.start_mark) from None
        return value

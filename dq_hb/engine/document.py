"""The YAML and JSON files in which users define suites and surveys."""

from pathlib import Path
from typing import Any

from dq_hb.errors import DefinitionError


def read_value(source: Path | str) -> Any:
    """A file's or a text's value. YAML 1.2 includes JSON, keeps NO as text and refuses repeats."""
    from ruamel.yaml import YAML, YAMLError  # `dq-hb check` often needs none

    try:
        return YAML(typ="safe", pure=True).load(source)
    except OSError as error:
        raise DefinitionError(f"cannot be read: {error.strerror}") from None
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", error)
        place = f"line {mark.line + 1}: " if mark else ""
        raise DefinitionError(f"{place}not valid YAML or JSON: {problem}") from None


def read_document(path: Path) -> dict[str, Any]:
    """The mapping in a file."""
    if not isinstance(document := read_value(path), dict):
        raise DefinitionError("should hold a mapping of fields to values")
    return {str(field): value for field, value in document.items()}


def write_document(path: Path, document: dict[str, Any]) -> None:
    from ruamel.yaml import YAML

    yaml = YAML(typ="safe", pure=True)
    yaml.default_flow_style = None
    yaml.width = 100
    yaml.representer.sort_base_mapping_type_on_output = False
    with path.open("w", encoding="utf-8") as file:
        yaml.dump(document, file)

"""The YAML and JSON files in which users define suites and surveys."""

from pathlib import Path
from typing import Any

from dq_hb.errors import DefinitionError


def read_value(source: Path | str) -> Any:
    """A file's or a text's value. YAML 1.2 includes JSON, keeps NO as text and refuses repeats."""
    from dq_hb.engine.yaml_loading import load  # `dq-hb check` often needs no YAML

    return load(source)


def read_document(path: Path) -> dict[str, Any]:
    """The mapping in a file."""
    return as_fields(read_value(path))


def as_fields(document: object) -> dict[str, Any]:
    """A mapping whose keys can be passed as the names of arguments."""
    if not isinstance(document, dict):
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

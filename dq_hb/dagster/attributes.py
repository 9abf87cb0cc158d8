"""The attributes of a survey's component, as Dagster and `dg check yaml` see them."""

from typing import Any

from pydantic import BaseModel, ConfigDict

from dq_hb.survey.definition import Survey


def _describe_survey(schema: dict[str, Any]) -> None:
    strict = Survey.model_json_schema()
    schema.clear()
    schema.update(_as_written(strict, strict.get("$defs", {})))


class SurveyAttributes(BaseModel):
    """Takes anything, since a `Survey` can be validated only once its folder is known."""

    model_config = ConfigDict(extra="allow", json_schema_extra=_describe_survey)


def _as_written(schema: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    """A JSON schema that also allows what our models convert, and what YAML 1.1 makes of a word."""
    if "$ref" in schema:
        return _as_written(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    loose = {name: value for name, value in schema.items() if name != "$defs"}
    for name in ("items", "additionalProperties"):
        if isinstance(loose.get(name), dict):
            loose[name] = _as_written(loose[name], definitions)
    if "anyOf" in loose:
        loose["anyOf"] = [_as_written(option, definitions) for option in loose["anyOf"]]
    if "properties" in loose:
        fields = loose["properties"]
        loose["properties"] = {name: _as_written(fields[name], definitions) for name in fields}
    match loose.get("type"):
        case "array":  # one item may be written without its brackets
            return {"anyOf": [loose, loose.get("items", {})]}
        case "object" if "properties" not in loose:  # `codes` may be a list
            loose["type"] = ["object", "array"]
        case "string" if "enum" not in loose and "const" not in loose:  # such as 2021, or NO
            loose["type"] = ["string", "number", "boolean"]
        case "number":  # such as 1e6
            loose["type"] = ["number", "string"]
    return loose

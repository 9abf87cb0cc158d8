"""A survey as a component of a `dg` project."""

import re
from itertools import takewhile
from pathlib import Path
from typing import Any, Self

import dagster as dg
from dagster_shared.yaml_utils.source_position import ValueAndSourcePositionTree
from pydantic import BaseModel

from dq_hb.dagster.attributes import SurveyAttributes
from dq_hb.dagster.definitions import build_definitions
from dq_hb.edits.adaptive_hb.edit import AdaptiveHB
from dq_hb.edits.range import Range
from dq_hb.engine.check import Check, Severity
from dq_hb.engine.document import as_fields, read_value
from dq_hb.engine.suite import Suite
from dq_hb.errors import located
from dq_hb.survey.definition import Survey


class _SurveyScaffolder(dg.Scaffolder[Any]):
    """Writes a definition and a suite that load as they are, and show what to change."""

    def scaffold(self, request: dg.ScaffoldRequest[Any]) -> None:
        folder = request.target_path.parent if request.append else request.target_path
        attributes = {
            "name": "_".join(re.findall(r"[A-Za-z][A-Za-z0-9]*", folder.name)) or "survey",
            "frequency": "monthly",
            "start": "2024-01",
            "key": "id",
            "source": {"path": "responses/{period}.csv"},
            "suites": "suite.yaml",
            "finalise": "unattended",
        }
        dg.scaffold_component(request, attributes)
        if not (folder / "suite.yaml").exists():
            never_negative = Check(Range("revenue", min=0), severity=Severity.CRITICAL)
            Suite([never_negative, AdaptiveHB("revenue", season=12)]).save(folder / "suite.yaml")


@dg.scaffold_with(_SurveyScaffolder)
class SurveyComponent(dg.Component):
    """A survey, edited period by period against its earlier finals.

    The attributes are the fields of a survey's definition. Paths start at the folder of defs.yaml.
    """

    def __init__(self, survey: Survey) -> None:
        self.survey = survey

    @classmethod
    def get_model_cls(cls) -> type[BaseModel]:
        """The model by which Dagster checks the attributes."""
        return SurveyAttributes

    @classmethod
    def load(cls, attributes: BaseModel | None, context: dg.ComponentLoadContext) -> Self:
        """Read the survey from the component's file."""
        source = getattr(context.component_decl, "source_tree", None)
        if not isinstance(source, ValueAndSourcePositionTree):  # they were given in Python
            return cls(Survey(**dict(attributes or {})))
        position = source.source_position_tree.position
        file = Path(position.filename)
        with located(file):
            location: dict[str, Any] = {"folder": file.parent, "file": file}
            return cls(Survey(**_attributes_in(file, position.start.line) | location))

    def build_defs(self, context: dg.ComponentLoadContext) -> dg.Definitions:
        """The survey's assets, checks, jobs, schedule and sensor."""
        return build_definitions(self.survey)


def _attributes_in(file: Path, first_line: int) -> dict[str, Any]:
    """Dagster's YAML 1.1 takes `on` and NO for booleans, so read the file as `dq-hb` does."""
    # A file may have several components, with --- between them.
    lines = file.read_text(encoding="utf-8").splitlines()[first_line - 1 :]
    document = read_value("\n".join(takewhile(lambda line: not line.startswith("---"), lines)))
    return as_fields(document.get("attributes") or {})

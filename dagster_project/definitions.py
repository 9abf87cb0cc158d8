"""A code location as a user would write it: a folder with a defs.yaml for each survey."""

from pathlib import Path

import dagster as dg


@dg.definitions
def defs() -> dg.Definitions:
    surveys = dg.load_from_defs_folder(path_within_project=Path(__file__).parent)
    return dg.Definitions.merge(surveys, dg.Definitions(executor=dg.in_process_executor))

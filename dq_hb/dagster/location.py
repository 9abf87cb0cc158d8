"""The code location that `dq-hb ui` serves: the surveys whose files DQ_HB_SURVEYS lists."""

import os

import dagster as dg

from dq_hb.dagster.definitions import build_definitions


@dg.definitions
def defs() -> dg.Definitions:
    surveys = map(build_definitions, os.environ["DQ_HB_SURVEYS"].split(os.pathsep))
    return dg.Definitions.merge(*surveys, dg.Definitions(executor=dg.in_process_executor))

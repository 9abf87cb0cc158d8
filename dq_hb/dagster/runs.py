"""What a run's tags say of it, and how a run is failed."""

import dagster as dg

# On a run that no person started: it may record a final, but not make a reviewed one.
AUTOMATIC = "dq_hb/automatic"
# On a run whose one purpose is to finalise.
FINALISING = "dq_hb/finalising"
# Who the audit trail names for what a run does, unless Dagster knows who launched it.
DAGSTER = "dagster"

_FROM_AUTOMATION_CONDITION = "dagster/auto_materialize"
_MAX_RETRIES = "dagster/max_retries"

Context = dg.AssetExecutionContext | dg.AssetCheckExecutionContext | dg.OpExecutionContext


def is_automatic(run: dg.DagsterRun) -> bool:
    return AUTOMATIC in run.tags or _FROM_AUTOMATION_CONDITION in run.tags


def launcher(run: dg.DagsterRun) -> str:
    return run.tags.get("user") or DAGSTER


def lasting_failure(context: Context, cause: str) -> dg.Failure:
    """A failure that trying again would not mend, so that only outages are retried."""
    # `allow_retries` stops only a step's retries. Those of a run go by its tags.
    context.instance.add_run_tags(context.run.run_id, {_MAX_RETRIES: "0"})
    return dg.Failure(cause, allow_retries=False)

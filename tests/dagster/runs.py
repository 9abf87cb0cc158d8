"""Running a survey's jobs and its sensor in this process."""

import dagster as dg

from dq_hb.dagster import build_definitions

QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def run(office, period, job="check", instance=None):
    job = build_definitions(office.path).resolve_job_def(f"firms_{job}")
    result = job.execute_in_process(QUIET, instance, partition_key=period, raise_on_error=False)
    result.checks = {found.check_name: found for found in result.get_asset_check_evaluations()}
    result.made = {
        event.asset_key.path[-1]: event.materialization.metadata
        for event in result.get_asset_materialization_events()
    }
    return result


class Sensor:
    def __init__(self, office, instance):
        self.office, self.instance, self.cursor = office, instance, None

    def tick(self):
        defs = build_definitions(self.office.path)
        context = dg.build_sensor_context(self.instance, cursor=self.cursor, definitions=defs)
        self.last = defs.resolve_sensor_def("firms_changes").evaluate_tick(context)
        self.cursor = self.last.cursor
        return [request.partition_key for request in self.last.run_requests]

    def settle(self):
        """Run whatever is asked for until nothing is, and give the periods that ran."""
        ran = []
        while periods := self.tick():
            for period in periods:
                run(self.office, period, instance=self.instance)
            ran += periods
        return ran

"""A record, which the executors write, of how many units each task worked on."""

import json
import os
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch
from uuid import uuid4

import pandas as pd
from pyspark import TaskContext

from dq_hb.spark.matched import Units
from dq_hb.spark.periods import Part
from dq_hb.spark.spread import Spread


@dataclass
class Record:
    folder: Path

    def assert_spread(self, units):
        seen = pd.DataFrame(json.loads(path.read_text()) for path in self.folder.glob("*.task"))
        assert seen.groupby("stage").task.nunique().min() > 1
        assert seen.executor.nunique() == 2
        assert 0 < seen.units.max() < 0.6 * units


@contextmanager
def watching_tasks(folder):
    flat_map = Spread.flat_map

    def watched_flat_map(spread, work):
        def watched(item):
            if isinstance(item, Part | Units):
                task = TaskContext.get()
                seen = {
                    "executor": os.getppid(),
                    "stage": task.stageId(),
                    "task": task.partitionId(),
                    "units": len(item.current if isinstance(item, Part) else item.rows),
                }
                (folder / f"{uuid4()}.task").write_text(json.dumps(seen))
            return work(item)

        return flat_map(spread, watched)

    with patch.object(Spread, "flat_map", watched_flat_map):
        yield Record(folder)

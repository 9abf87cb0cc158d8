"""dq_hb beside its peers: `python -m benchmarks [SECTION ...]`. It needs Linux."""

import sys
import tempfile
from pathlib import Path

from benchmarks import (
    accuracy,
    adaptive,
    anomalies,
    balances,
    browser,
    choosing,
    cluster,
    defaults,
    desk,
    edits,
    histories,
    imputation,
    multivariate,
    pipeline,
    reviewing,
)

SECTIONS = {
    "targets": edits.targets,
    "middling": edits.middling,
    "grid": edits.grid,
    "others": edits.others,
    "adaptive": adaptive.adaptive,
    "anomaly-speed": anomalies.speed,
    "localisation": multivariate.localisation,
    "balances": balances.balances,
    "detectors": multivariate.detectors,
    "reading": pipeline.reading,
    "startup": pipeline.startup,
    "dagster": pipeline.dagster,
    "histories": histories.histories,
    "defaults": defaults.everything,
    "accuracy": accuracy.everything,
    "anomaly-accuracy": anomalies.accuracy,
    "choosing": choosing.choosing,
    "donors": imputation.donors,
    "gaps": imputation.gaps,
    "desk": desk.desk,
    "reviewing": reviewing.reviewing,
    "explorer": browser.explorer,
    "spark": cluster.spark,
}

if unknown := set(sys.argv[1:]) - SECTIONS.keys():
    sys.exit(f"No section {unknown.pop()}. Choose from: {', '.join(SECTIONS)}.")
for name in sys.argv[1:] or SECTIONS:
    print(f"\n## {name}\n", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        SECTIONS[name](Path(folder))

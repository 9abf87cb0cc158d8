"""Banff on the simulated firms: `python banff_peer.py PROCEDURE FOLDER`."""

import json
import sys
import time
from pathlib import Path

import banff
import pyarrow.parquet

procedure, folder = sys.argv[1], Path(sys.argv[2])
edits = "; ".join((folder / "rules.txt").read_text().replace("==", "=").splitlines()) + ";"
settings = {"unit_id": "id", "edits": edits, "accept_negative": True, "seed": 1, "capture": None}
settings["indata"] = pyarrow.parquet.read_table(folder / "firms.parquet")
if procedure == "errorloc":
    settings["cardinality"] = 4
else:
    settings |= {"instatus": pyarrow.parquet.read_table(folder / "status.parquet"), "n": 100}
start = time.perf_counter()
status = getattr(banff, procedure)(**settings).outstatus
seconds = time.perf_counter() - start
cells = status.select(["id", "FIELDID"]).to_pylist()
(folder / "measured.json").write_text(json.dumps({"seconds": seconds, "cells": cells}))

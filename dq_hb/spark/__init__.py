"""Edits and suites on Spark DataFrames. dq_hb must be installed on the executors too."""

from importlib.util import find_spec

if not find_spec("pyspark"):
    raise ImportError("dq_hb.spark needs PySpark: install the spark extra of dq-hb")

from dq_hb.spark.result import SparkResult, SparkSuiteResult
from dq_hb.spark.running import run, run_suite

__all__ = ["SparkResult", "SparkSuiteResult", "run", "run_suite"]

"""Edits as Great Expectations, for pandas, SQL and Spark batches.

Importing this registers an expectation per edit, such as `ExpectColumnValuesToPassHbEdit`. Each
takes the edit's parameters, `key` and `prior`, and GX's `mostly`, `row_condition` and `severity`.
Earlier periods come from `dq_hb.using`, or else from the earlier batches of the same asset.
A suite that GX then saves with an edit fails wherever it is loaded without this import.
"""

from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any

import great_expectations as gx
from great_expectations.expectations.expectation import Expectation
from great_expectations.expectations.expectation_configuration import ExpectationConfiguration

from dq_hb.data.table import Key
from dq_hb.engine import suite_file
from dq_hb.engine.document import read_document
from dq_hb.engine.edit import EDITS, Edit
from dq_hb.gx.expectation import EXPECTATIONS, register_expectation
from dq_hb.gx.saved_suites import guard_saved_suites
from dq_hb.gx.validators import wrap_validators

__all__ = ["as_expectation", "load_suite"]

EDITS.watch(register_expectation)
guard_saved_suites()
wrap_validators()


def __getattr__(name: str) -> Callable[..., Expectation]:
    for expectation in EXPECTATIONS.values():
        if expectation.__name__ == name:
            return expectation
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def as_expectation(edit: Edit, key: Key = None, **options: Any) -> Expectation:
    """Turn an edit into its GX expectation.

    Args:
        edit: Any edit that has a `kind` of its own.
        key: The columns that identify a unit. The default is the one given to `dq_hb.using`.
        **options: `prior`, and GX's own fields, such as `severity`, `mostly` and `row_condition`.

    Examples:
        >>> import dq_hb
        >>> as_expectation(dq_hb.HB("revenue", c=10), key="id").expectation_type
        'expect_column_values_to_pass_hb_edit'
    """
    return EXPECTATIONS[edit.saved_kind()](**edit.settings(), key=key, **options)


def load_suite(path: str | PathLike[str], **parameters: Any) -> gx.ExpectationSuite:
    """A suite file as a GX suite. A mistake is an error, where GX would drop the expectation.

    Its `$PARAMETER` entries are filled in, from `parameters` and from its own `suite_parameters`.
    """
    path = Path(path)
    suite_file.read(path, parameters)
    document = read_document(path)
    expectations = []
    values = (document.get("suite_parameters") or {}) | parameters
    for entry in document["expectations"]:
        configuration = ExpectationConfiguration(**entry | {"id": None})
        configuration.process_suite_parameters(values)
        expectations.append(configuration.to_domain_obj())
    return gx.ExpectationSuite(document.get("name") or path.stem, expectations)

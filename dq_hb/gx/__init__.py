"""Edits as Great Expectations, for pandas, SQL and Spark batches.

Importing this registers an expectation per edit, such as `ExpectColumnValuesToPassHbEdit`. Each
takes the edit's parameters, `key` and `prior`, and GX's `mostly`, `row_condition` and `severity`.
A suite that GX then saves with an edit fails wherever it is loaded without this import.
"""

from os import PathLike
from pathlib import Path
from typing import Any

import great_expectations as gx
from great_expectations.expectations.expectation import Expectation
from great_expectations.expectations.expectation_configuration import ExpectationConfiguration

from dq_hb.data.panel import Key
from dq_hb.engine import suite_file
from dq_hb.engine.document import read_document
from dq_hb.engine.edit import Edit
from dq_hb.gx.expectation import EXPECTATIONS
from dq_hb.gx.saved_suites import guard_saved_suites

guard_saved_suites()


def __getattr__(name: str) -> type[Expectation]:
    for expectation in EXPECTATIONS.values():
        if expectation.__name__ == name:
            return expectation
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def as_expectation(edit: Edit, key: Key = None, **options: Any) -> Expectation:
    """The expectation for an edit. `options` are `prior` and GX's own, such as `severity`."""
    return EXPECTATIONS[type(edit)](**edit.settings(), key=key, **options)


def load_suite(path: str | PathLike[str], **parameters: Any) -> gx.ExpectationSuite:
    """A suite file as a GX suite. A mistake is an error, where GX would drop the expectation.

    Its `$PARAMETER` entries are filled in, from `parameters` and from its own `suite_parameters`.
    """
    path = Path(path)
    suite_file.read(path, parameters)
    document, expectations = read_document(path), []
    values = (document.get("suite_parameters") or {}) | parameters
    for entry in document["expectations"]:
        configuration = ExpectationConfiguration(**entry | {"id": None})
        configuration.process_suite_parameters(values)
        expectations.append(configuration.to_domain_obj())
    return gx.ExpectationSuite(document.get("name") or path.stem, expectations)

"""Whether a definition still fits its store. If not, it would start afresh without a word."""

import os
from pathlib import Path

from dq_hb.errors import DataError, StoreError
from dq_hb.survey.archive.holdings import Holdings, Version
from dq_hb.survey.definition import PART_MARK, Survey
from dq_hb.survey.inbox import Inbox
from dq_hb.survey.store.contents import contents_digest
from dq_hb.survey.store.folder import Store
from dq_hb.survey.store.schema import TABLES

# How many of another survey's latest deliveries are compared with this one's files.
_DELIVERIES_COMPARED = 3


def definition_name(survey: Survey, store: Path) -> str | None:
    """The definition's file as the record has it, which stays the same if both are moved."""
    if not survey.file:
        return None
    part = f"{PART_MARK}{survey.part}" if survey.part else ""
    if isinstance(store, Path):
        return os.path.relpath(survey.file, store) + part
    # No path leads from object storage to the file, and most definitions have the same name.
    return f"{survey.file.absolute().parent.name}/{survey.file.name}{part}"


def require_fit(survey: Survey, store: Store, holdings: Holdings, inbox: Inbox) -> None:
    """Refuse a definition whose frequency or name has changed since its store was written."""
    periods = holdings.periods("responses") | holdings.periods("final")
    for period in sorted(periods):
        day = survey.calendar.day(period, day_first=True)
        if not day or survey.calendar.containing(day) != period:
            weekday = ", or the weekday of its start," if survey.frequency == "weekly" else ""
            raise StoreError(
                f"the store has {period} for {survey.name}, which is no period of this "
                f"{survey.frequency} survey. Put its frequency{weekday} back as it was, or "
                "choose another `store`."
            )
    # Days and weeks have the same names, so only the record can tell them apart.
    if holdings.recorded_frequency not in (None, survey.frequency):
        raise StoreError(
            f"the store has {holdings.recorded_frequency} periods for {survey.name}, which is now "
            f"a {survey.frequency} survey. Put its frequency back as it was, or choose another "
            "`store`."
        )
    if periods:
        return
    if earlier_name := _earlier_name(survey, store, inbox):
        raise StoreError(
            f"the store knows this survey by the name {earlier_name}, and as {survey.name} it "
            "would lose its decisions and finals. Put the name back or, for a new survey, choose "
            "another `store`."
        )


def _earlier_name(survey: Survey, store: Store, inbox: Inbox) -> str | None:
    """The other survey in the store that had this definition's file, or had its responses."""
    rows = store.record.rows_of_any_survey(TABLES, kind="responses")
    this_file = definition_name(survey, store.folder)
    # Another process may have stored this survey's first period since its holdings were read.
    for name in dict.fromkeys(row.survey for row in rows if row.survey != survey.name):
        latest = [row for row in rows if row.survey == name][-_DELIVERIES_COMPARED:]
        # A shared database also has the rows of surveys whose tables are in other folders.
        if not store.path(latest[-1].version).exists():
            continue
        other_file = latest[-1].definition
        if this_file and other_file == this_file and isinstance(store.folder, Path):
            return str(name)
        # A survey that still has a definition of its own may share this one's source.
        if other_file and other_file != this_file and _may_exist(other_file, store.folder):
            continue
        if any(_is_in_source(Version.of(row), store, inbox) for row in latest):
            return str(name)
    return None


def _may_exist(definition: str, store: Path) -> bool:
    """Whether a definition's file is still there. From object storage, there is no telling."""
    if not isinstance(store, Path):
        return True
    return any(
        (store / file).exists()
        for file in (definition, definition.rpartition(PART_MARK)[0] or definition)
    )


def _is_in_source(delivery: Version, store: Store, inbox: Inbox) -> bool:
    """Whether the source has a stored delivery's file, or its contents."""
    try:
        submission = inbox.get(delivery.period)
        if not submission:
            return False
        if submission.origin == delivery.origin:
            return True
        return submission.version == contents_digest(store.get(delivery.version))
    except (DataError, StoreError):
        return False

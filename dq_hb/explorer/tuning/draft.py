"""A suite as it is being tuned."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import chain, count
from typing import Any, Self

import numpy as np

from dq_hb.edits.hb.edit import HB
from dq_hb.engine.check import Check
from dq_hb.engine.members import Member

# The fields of HB that have controls.
TUNED_FIELDS = {"column", "against", "lag", "by", "u", "a", "c", "quantiles"}
Settings = Mapping[str, Any]


def is_tunable(check: Check) -> bool:
    """Whether its edit is plain HB."""
    return type(check.edit) is HB


@dataclass(frozen=True)
class Draft:
    """A suite with what has been tuned so far, and the check that is on show.

    Attributes:
        original: The survey's checks. Files have none.
        tuned: The checks that have been changed or added.
        name: The name of the check on show.
        check: That check. A new one joins `tuned` only once a setting is changed, so that looking
            through the variables adds nothing to the suite.
    """

    original: Mapping[str, Check]
    tuned: Mapping[str, Check]
    name: str
    check: Check

    @classmethod
    def of(cls, original: Mapping[str, Check], name: str) -> Self:
        """Take up one of a suite's checks."""
        return cls(original, {}, name, original[name])

    @classmethod
    def adding(cls, original: Mapping[str, Check], check: Check) -> Self:
        """Take up a check that a suite lacks."""
        return cls(original, {}, _free_name(check, original), check)

    @property
    def checks(self) -> dict[str, Check]:
        """The suite as it would be saved."""
        return {**self.original, **self.tuned, self.name: self.check}

    @property
    def tunable(self) -> dict[str, Check]:
        return {name: check for name, check in self.checks.items() if is_tunable(check)}

    def showing(self, name: str) -> Self:
        """Turn to another of the checks."""
        return replace(self, name=name, check=self.checks[name])

    def with_new_edit(self, settings: Settings) -> Self:
        """Turn to an edit that is none of the checks."""
        check = Check(HB(**settings))
        name = _free_name(check, {**self.original, **self.tuned})
        return replace(self, name=name, check=check)

    def with_variable(self, settings: Settings) -> Self:
        """Turn to the check of the settings' column, or to a new one if it has none."""
        for name, check in self.tunable.items():
            if check.edit.subject == settings["column"]:
                return self.showing(name)
        return self.with_new_edit(settings)

    def with_settings(self, settings: Settings) -> Self:
        """Change the check on show. What has no control stays as the survey has it, if it can."""
        base = self.original.get(self.name, self.check)
        assert isinstance(base.edit, HB)
        edit = _retuned(base.edit, dict(settings_of(self.check)) | dict(settings))
        if edit == self.check.edit:
            return self
        if self.name in self.original and edit == base.edit:
            return self.discarded()
        check = base.replace(edit=edit)
        return replace(self, tuned={**self.tuned, self.name: check}, check=check)

    def discarded(self) -> Self:
        """Undo the tuning of the check on show. A new one is dropped if another can be shown."""
        tuned = {name: check for name, check in self.tuned.items() if name != self.name}
        left = {**self.original, **tuned}
        names = [name for name in (self.name, *left) if name in left and is_tunable(left[name])]
        if names:
            return replace(self, tuned=tuned, name=names[0], check=left[names[0]])
        return replace(self, tuned=tuned)

    @property
    def differences(self) -> dict[str, Settings]:
        """For each changed or added check, the settings from which `restored` makes it again."""
        differences: dict[str, Settings] = {}
        for name, check in self.checks.items():
            before = self.original.get(name)
            if not before:
                differences[name] = check.edit.settings()
            elif check is not before:
                old = settings_of(before)
                new = settings_of(check).items()
                differences[name] = {field: value for field, value in new if value != old[field]}
        return differences

    @classmethod
    def restored(
        cls, original: Mapping[str, Check], differences: Mapping[str, Settings], name: str
    ) -> Self:
        """A suite with some `differences`, of which or of whose checks the named one is on show."""
        tuned: dict[str, Check] = {}
        for changed, settings in differences.items():
            if changed in original and is_tunable(original[changed]):
                tuned |= cls.of(original, changed).with_settings(settings).tuned
            elif changed not in original and "column" in settings:
                tuned[changed] = Check(HB(**settings))
        return cls(original, tuned, name, {**original, **tuned}[name])

    def changes(self) -> list[str]:
        """A sentence for each way in which the saved suite would differ from the survey's."""
        sentences = []
        for name in self.differences:
            check, before = self.checks[name], self.original.get(name)
            if not before:
                sentences.append(f"Added: {check.describe()}")
                continue
            old, new = (
                one.edit.model_dump(mode="json", exclude_none=True) for one in (before, check)
            )
            sentences += [
                f"{name}: {field} goes from {_spell(old.get(field))} to {_spell(new.get(field))}."
                for field in HB.model_fields
                if new.get(field) != old.get(field)
            ]
            if check.label != before.label:
                sentences.append(f"{name}: its name becomes {check.label}.")
            if isinstance(before, Member):
                entry = before.expansion.entry.label
                sentences.append(f"{name}: it leaves the entry {entry}, for one of its own.")
        was_in, is_in = (_entries_of_several(checks) for checks in (self.original, self.checks))
        sentences += [
            f"The entry {entry} goes, as it has no column left." for entry in sorted(was_in - is_in)
        ]
        return sentences


def settings_of(check: Check) -> dict[str, Any]:
    """The settings of a tunable check that have controls."""
    return check.edit.model_dump(mode="json", include=TUNED_FIELDS)


def _entries_of_several(checks: Mapping[str, Check]) -> set[str]:
    return {check.expansion.entry.label for check in checks.values() if isinstance(check, Member)}


def _retuned(edit: HB, settings: Settings) -> HB:
    c_error = edit.c_error
    if c_error is not None and np.less(c_error, settings["c"]).any():
        # It may be no narrower than c. Each flag is beyond the old one, and so is still marked.
        c_error = np.maximum(c_error, settings["c"]).tolist()
    return edit.replace(
        **settings,
        c_error=c_error,
        per_stratum=edit.per_stratum if tuple(settings["by"]) == edit.by else {},
        rescale=edit.rescale and bool(settings["against"]),
    )


def _free_name(check: Check, taken: Mapping[str, Check]) -> str:
    names = chain([check.label], (f"{check.label}_{number}" for number in count(2)))
    return next(name for name in names if name not in taken)


def _spell(setting: object) -> str:
    if setting in (None, [], {}):
        return "none"
    return f"{setting:g}" if isinstance(setting, float) else json.dumps(setting, ensure_ascii=False)

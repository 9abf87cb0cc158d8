"""Where a survey writes its tables for BI tools."""

from typing import Any, Literal

from dq_hb.engine.model import Model


class Warehouse(Model):
    """A database for the tables NAME_flags, NAME_final and NAME_checks.

    Attributes:
        url: The database's URL. Dagster's runs and the `dq-hb` commands both write to it.
        io_manager: In place of `url`, the resource key of one of the team's Dagster IO managers.
        dataset: The database's schema. The default is the connection's, or the IO manager's.
        frames: The kind of table that the IO manager takes.
    """

    url: str | None = None
    io_manager: str | None = None
    dataset: str | None = None
    frames: Literal["pandas", "polars"] = "pandas"

    def model_post_init(self, context: Any, /) -> None:
        if bool(self.url) == bool(self.io_manager):
            raise ValueError("give either url or io_manager")

"""The types of the parameters that several edits and imputers have, each with its range."""

from typing import Annotated, Literal

from pydantic import Field

# How many spreads are accepted, on both sides or on each.
Width = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Widths = Width | tuple[Width, Width]
Exponent = Annotated[float, Field(ge=0, le=1)]
Share = Annotated[float, Field(ge=0, allow_inf_nan=False)]
# The share of clean units that may be flagged.
Alpha = Annotated[float, Field(gt=0, lt=0.5)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Side = Literal["both", "lower", "upper"]
Zeros = Literal["flag", "large", "exclude"]

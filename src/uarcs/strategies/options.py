"""The ranges of options that strategies share."""

from typing import Annotated

from pydantic import Field

MOST_SAMPLES = 4096

Count = Annotated[int, Field(ge=1, le=MOST_SAMPLES)]
Probability = Annotated[float, Field(gt=0, lt=1)]
GainPerToken = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Share = Annotated[float, Field(ge=0, le=1)]

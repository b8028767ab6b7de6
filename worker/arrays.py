"""Names for the array types that the pipelines pass around."""

from typing import Any

from numpy.typing import NDArray

type Array = NDArray[Any]

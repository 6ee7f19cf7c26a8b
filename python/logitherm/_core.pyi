import numpy as np
from numpy.typing import NDArray

from ._call import Listener

class Source:
    def __new__(cls, flags: list[str], listener: Listener, loaded: object) -> Source: ...

def call(arguments: list[str], listener: Listener, source: Source | None) -> tuple[str, str]: ...
def main(arguments: list[str]) -> int: ...
def feature_names() -> list[tuple[str, bool]]: ...
def measure(
    logits: NDArray[np.float32],
    temperatures: NDArray[np.float64],
    tokens: NDArray[np.int64] | None,
    samplers: str,
) -> NDArray[np.float64]: ...

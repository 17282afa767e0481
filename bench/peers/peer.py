"""What the benchmark asks of another system."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

from .workload import Input, Values

Array = Any
Axes = int | tuple[int, ...] | None
Function = Callable[..., Sequence[Array]]

NORM_ORDERS = {"l1_norm": 1, "l2_norm": 2, "inf_norm": float("inf")}


class Peer(ABC):
    """Creating one imports its system, so each needs a process of its own."""

    version: str

    @abstractmethod
    def compile(self, function: Function, inputs: list[Input]) -> Function:
        """`function`, ready for arrays like `inputs`; it waits for its results.

        Other processes are compiling at the same time, so this should keep off the device.
        """

    @abstractmethod
    def upload(self, x: Input) -> Array: ...

    @abstractmethod
    def sample(self, x: Array, step: int) -> Values:
        """Every `step`th element, in row-major order."""

    @abstractmethod
    def synchronize(self) -> None:
        """Raises if a failure has left the device unusable."""

    def fused_program(self, name: str) -> Function | None:
        """The program of that name in terms of a fused kernel that the system ships, if it has one."""
        return None

    # The vocabulary of programs.py, besides arithmetic.

    @abstractmethod
    def reduce(self, op: str, x: Array, dim: Axes, keepdim: bool = False) -> Array:
        """One of the 21 operators, as the system's users would write it. `var_mean` gives a pair."""

    @abstractmethod
    def apply(self, op: str, x: Array) -> Array:
        """exp, rsqrt, abs or round."""

    @abstractmethod
    def cast(self, x: Array, dtype: Any) -> Array:
        """`dtype` is a name, or another array's `dtype`."""

    @abstractmethod
    def where(self, condition: Array, x: Array, other: float) -> Array: ...

    @abstractmethod
    def pick(self, x: Array, columns: Array) -> Array:
        """One element from each row of a matrix."""

"""How large the models are, and what is planted in them for the jobs to find."""
from typing import NamedTuple

# Numbers of tensors: the one that differs in a tuned copy, and those with a story in a run.
TUNED, FROZEN, JUMPING, POISONED = 17, 0, 5, 9
RUN_STEPS = range(1, 7)
JUMP_STEP, POISON_STEP = 3, 5


class Size(NamedTuple):
    """So many float32 matrices of one shape."""
    tensors: int
    rows: int = 4
    columns: int = 4

    @property
    def elements(self) -> int:
        """Of each."""
        return self.rows * self.columns

    @property
    def total_bytes(self) -> int:
        return self.tensors * self.elements * 4

    @property
    def data(self) -> str:
        mebibytes = self.total_bytes / (1 << 20)
        return f"{mebibytes / 1024:g} GiB" if mebibytes >= 1024 else f"{mebibytes:g} MiB"


class Sizes(NamedTuple):
    large: Size
    square: Size  # as large, for a stack of layers
    datasets: int
    nodes: int
    counts: tuple[int, int, int]  # for growth with the number of tensors
    volumes: tuple[Size, Size]  # for growth with their size
    channels: int  # of the convolutions in a fine-tune


FULL = Sizes(Size(32, 4096, 2048), Size(64, 2048, 2048), 5000, 500_000, (10_000, 100_000, 1_000_000),
             (Size(4, 1024, 1024), Size(4, 4096, 4096)), 256)
SMALL = Sizes(Size(32, 128, 256), Size(64, 128, 128), 50, 5000, (10, 100, 1000),
              (Size(4, 64, 64), Size(4, 256, 256)), 8)


def key(number: int) -> str:
    return f"layer{number:02d}/kernel"

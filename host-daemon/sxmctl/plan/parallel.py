"""How to lay a model over the GPUs: tensor-parallel within an island, a pipeline between."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Layout:
    tensor: int  # GPUs that share each layer
    pipeline: int
    stages: list[list[str]]
    spare: list[str]


def suggest(gpus: list[str], islands: list[list[str]]) -> Layout:
    """Picks the tensor-parallel size: the largest power of two that idles the fewest GPUs.

    A power of two, because a model's attention heads must divide evenly among a stage's GPUs.
    """
    if not islands:
        return Layout(1, len(gpus), [[gpu] for gpu in gpus], [])
    sizes = [2**power for power in range(1, max(map(len, islands)).bit_length())]
    size = min(reversed(sizes), key=lambda size: sum(len(island) % size for island in islands))
    stages = [
        island[start : start + size]
        for island in islands
        for start in range(0, len(island) - size + 1, size)
    ]
    used = {gpu for stage in stages for gpu in stage}
    return Layout(size, len(stages), stages, [gpu for gpu in gpus if gpu not in used])

#!/usr/bin/env python3
"""Two dials against one, computed exactly in a made-up world. It needs only Python.

Each of 40 readings has 25 valid outputs of its own. Every reading can also slip into a shared pool
of a million invalid ones. The archive of familiar outputs is all that the likeliest readings have.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import exp, log

READINGS, OUTPUTS, POOL = 40, 25, 1_000_000
TARGET = 0.8


@dataclass(frozen=True)
class World:
    reading_decay: float = 0.5  # each reading has this share of the weight of the one before
    output_decay: float = 0.8  # the same among a reading's outputs
    slip: float = 0.02  # a writer's mass on the pool, at T = 1
    familiar: int = 3  # the readings whose outputs are in the archive


# The shares of proposals that are outside the archive, and that are valid.
Shares = tuple[float, float]


def geometric(count: int, decay: float) -> list[float]:
    total = sum(decay**rank for rank in range(count))
    return [decay**rank / total for rank in range(count)]


def heated(weights: list[float], temperature: float) -> float:
    return sum(exp(log(weight) / temperature) for weight in weights)


def two_dials(world: World, read: float) -> Shares:
    """The writer stays at T = 1."""
    readings = geometric(READINGS, world.reading_decay)
    familiar = heated(readings[: world.familiar], read) / heated(readings, read)
    return 1 - familiar * (1 - world.slip), 1 - world.slip


def one_dial(world: World, temperature: float) -> Shares:
    outputs = [(1 - world.slip) * p for p in geometric(OUTPUTS, world.output_decay)]
    readings = geometric(READINGS, world.reading_decay)
    valid = [heated([reading * p for p in outputs], temperature) for reading in readings]
    total = sum(valid) + POOL * heated([world.slip / POOL], temperature)
    return 1 - sum(valid[: world.familiar]) / total, sum(valid) / total


def at_target(world: World, dial: Callable[[World, float], Shares]) -> str:
    low, high = 0.1, 1000.0
    if dial(world, high)[0] < TARGET:
        return "never gets there"
    for _ in range(60):
        middle = (low * high) ** 0.5
        low, high = (middle, high) if dial(world, middle)[0] < TARGET else (low, middle)
    return f"{dial(world, high)[1]:.1%} at T = {high:.2f}"


def main() -> None:
    world = World()
    print("| T | Two dials: outside the archive | valid | One dial: outside | valid |")
    print("|---|---|---|---|---|")
    for temperature in (0.5, 1, 1.2, 1.4, 1.6, 2, 3, 5, 10, 30):
        shares = two_dials(world, temperature) + one_dial(world, temperature)
        print(f"| {temperature} | " + " | ".join(f"{share:.1%}" for share in shares) + " |")

    print(f"\n| Valid, where {TARGET:.0%} are outside the archive | Two dials | One dial |")
    print("|---|---|---|")
    worlds = {
        "The world above": world,
        "Readings decay by 0.2": replace(world, reading_decay=0.2),
        "Readings decay by 0.9": replace(world, reading_decay=0.9),
        "Outputs decay by 0.5": replace(world, output_decay=0.5),
        "The pool has 10%": replace(world, slip=0.1),
        "The pool has 0.0001%": replace(world, slip=1e-6),
        "The archive holds 10 readings": replace(world, familiar=10),
    }
    for name, other in worlds.items():
        print(f"| {name} | {at_target(other, two_dials)} | {at_target(other, one_dial)} |")


if __name__ == "__main__":
    main()

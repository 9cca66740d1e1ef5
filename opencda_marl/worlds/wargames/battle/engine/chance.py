"""A battalion's luck."""

from opencda_marl.support.kernels import inlined
from opencda_marl.worlds.chance import uniform
from opencda_marl.worlds.wargames.battle.engine.records import Record

ROUT, MOVE, ROTATE, FIRE = range(DRAWS_PER_TICK := 4)


@inlined
def roll(unit: Record, tick: int, purpose: int) -> float:
    """In [0, 1). Luck belongs to the unit, so a swap of sides can be replayed exactly."""
    return uniform(unit.luck, tick * DRAWS_PER_TICK + purpose, 0.0, 1.0)

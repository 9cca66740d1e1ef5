"""Each echelon's features, action and metrics.

A checkpoint stores features by name, so a released name keeps its meaning and range for good.
"""

from math import pi

from opencda_marl.contracts.spec import (
    ActionKind,
    ActionSpec,
    Column,
    Feature,
    Relabelling,
    WorldSpec,
)
from opencda_marl.worlds.wargames.battle import constants as c
from opencda_marl.worlds.wargames.battle.config import (
    BattalionConfig,
    BattleConfig,
    CommanderConfig,
    DivisionConfig,
)
from opencda_marl.worlds.wargames.common.constants import FIRE_RANGE_M
from opencda_marl.worlds.wargames.common.spec import METRICS, PRIMITIVE_ACTION

# Each bearing frame has a feature of its own, so a checkpoint's features say which it learnt in.
OBSERVATION_IN_FRAME = {"heading": "observation", "world": "world_frame_observation"}
CRITIC_STATE = "engagements"

_UNSCALED = Column("", -1, 1)
_CLOSE_RANGE = Column("m", 0, 2 * FIRE_RANGE_M)
ENGAGEMENT = (*(Column("", 0, 1),) * 2, Column("", 0, 0.5), _CLOSE_RANGE, *(_UNSCALED,) * 3)
# The best order depends finely on the range, so the distance is given on three scales.
THREAT_DETAILS = (
    *(Column("m", near, far) for near, far in ((120, 220), (190, 350), (300, 600), (-100, 100))),
    Column("rad", -pi / 4, pi / 4),
    Column("rad", 0, pi / 2),
    Column("", -1 / 3, 1 / 3),
)
RANKED_FEATURES = ("ranked_observation", "ranked_threats", "ranking")
_LEFT_FOR_RIGHT = Relabelling("ranking", c.REFLECTED_ORDERS)
# These features cannot be computed from the echelon's observation.
CHAIN_FEATURES = ("order", "surroundings", "surroundings_ranking")
_IN_A_CHAIN = Relabelling("surroundings_ranking", c.REFLECTED_ORDERS)

# The lower bound of each entry. Every upper bound is 1.
_OWN_LOW = (0, 0, -1, -1, 0, 0)
_CONTACT_LOW = (0, -1, -1, 0, 0)


def battalion_size(units: int) -> int:
    return c.OWN_SIZE + c.CONTACT_SIZE * (units - 1) + 1


def state_size(units: int) -> int:
    return c.OWN_SIZE * units + 1


def surroundings_size(n_blue: int, n_red: int) -> int:
    own, enemy, ally = c.SURROUNDINGS_SIZES
    return own + enemy * min(n_red, c.ENEMIES_SHOWN) + ally * min(n_blue - 1, c.ALLIES_SHOWN)


def brigade_size(battalions: int) -> int:
    return c.N_SECTORS + (2 + c.CONTACT_SIZE) * battalions + 1


def commander_blocks(env: CommanderConfig) -> tuple[int, int]:
    """The number of sectors that a commander sees, and of values in a formation's status."""
    return (c.N_THEATRE_SECTORS, 3) if isinstance(env, DivisionConfig) else (c.N_SECTORS, 2)


def observation_low(env: BattleConfig) -> tuple[int, ...]:
    if not isinstance(env, CommanderConfig):
        return (*_OWN_LOW, *_CONTACT_LOW * (sum(env.sides) - 1), 0)
    sectors, status = commander_blocks(env)
    return (*(0,) * (sectors + status * env.formations), *_CONTACT_LOW * env.formations, 0)


def state_low(env: BattleConfig) -> tuple[int, ...]:
    return (*_OWN_LOW * sum(env.sides), 0)


def orders_action(formations: int, choices: int = len(c.OPTION_NAMES)) -> ActionSpec:
    return ActionSpec(ActionKind.DISCRETE, (0,) * formations, (choices - 1,) * formations)


def battle_spec(env: BattleConfig) -> WorldSpec:
    observation = (_UNSCALED,) * len(observation_low(env))
    features = {
        CRITIC_STATE: Feature(
            "The state that MAPPO's centralised critic sees. For every battalion of both "
            "sides it holds strength, morale and cover, the distance and bearing of the nearest "
            "enemy, and how squarely that enemy faces the battalion.",
            ENGAGEMENT * sum(env.sides),
        )
    }
    features |= _chain_features(env)
    defaults: tuple[str, ...]
    relabelling = None
    if isinstance(env, BattalionConfig):
        features |= _battalion_features(observation, others=sum(env.sides) - 1)
        defaults = ("observation", "nearest_enemy", "relative_bearings")
        defaults = ("surroundings",) if env.takes_orders else defaults
        action, ticks = PRIMITIVE_ACTION, env.decision_ticks
    else:
        assert isinstance(env, CommanderConfig)
        features |= _commander_features(observation, env.formations)
        defaults = (
            RANKED_FEATURES if env.bearing_frame == "heading" else ("world_frame_observation",)
        )
        defaults = ("surroundings", "surroundings_ranking") if env.subordinates else defaults
        relabelling = _IN_A_CHAIN if env.subordinates else _LEFT_FOR_RIGHT
        action, ticks = orders_action(env.formations), env.temporal_ratio
    return WorldSpec(
        features=features,
        default_features=(*defaults, *["order"] * env.takes_orders),
        action=action,
        decision_ticks=ticks,
        state_feature=CRITIC_STATE,
        metrics=METRICS,
        success_metric="win_rate",
        failure_metric="loss_rate",
        relabelling=relabelling,
        validation_group=env.name,
        opponent_key="red",
        order_names=_order_names(env),
    )


def _order_names(env: BattleConfig) -> tuple[str, ...]:
    if not isinstance(env, CommanderConfig):
        return ()
    return c.COMMAND_NAMES if isinstance(env, DivisionConfig) else c.OPTION_NAMES


def _chain_features(env: BattleConfig) -> dict[str, Feature]:
    block, orders = (_UNSCALED,) * surroundings_size(*env.sides), len(c.OPTION_NAMES)
    features = {
        "surroundings": Feature(
            "The state of each battalion that the agent controls, with up to four nearest "
            "enemies and three nearest allies of each. The last value is the share of "
            "`env.max_steps` that has passed.",
            (*block * env.battalions_commanded, _UNSCALED),
        )
    }
    if isinstance(env, CommanderConfig) and env.subordinates:
        features["surroundings_ranking"] = Feature(
            "The place of each formation in the sorted `surroundings` feature, and a flag "
            "for whether left and right were swapped there. It exists only with "
            "`env.subordinates`.",
            _ranks(env.formations),
        )
    if env.takes_orders:
        features["order"] = Feature(
            "The order that the agent is under, as a one-hot code. A battalion also gets "
            "the directions in which it should move and face. It exists only with "
            "`env.under_orders`.",
            (_UNSCALED,) * (orders + 5 * isinstance(env, BattalionConfig)),
        )
    return features


def _ranks(formations: int) -> tuple[Column, ...]:
    return (*(Column("", 0, formations),) * formations, Column("", 0, 1))


def _battalion_features(observation: tuple[Column, ...], others: int) -> dict[str, Feature]:
    return {
        "observation": Feature(
            "The battalion's position, heading, strength and morale; the distance, "
            "bearing, strength and morale of each ally and visible enemy; and the share of "
            "`env.max_steps` that has passed.",
            observation,
        ),
        "nearest_enemy": Feature(
            "Five values for the nearest visible enemy: its distance (up to 400 m), the "
            "cosine and sine of its bearing from this battalion's heading, its strength and its "
            "morale.",
            (_CLOSE_RANGE, *(_UNSCALED,) * 4),
        ),
        "relative_bearings": Feature(
            "The cosine and sine of the bearing of each other battalion, measured from "
            "this battalion's heading.",
            (_UNSCALED,) * 2 * others,
        ),
    }


def _commander_features(observation: tuple[Column, ...], formations: int) -> dict[str, Feature]:
    return {
        "observation": Feature(
            "Blue's share of the strength in each strip of the battlefield, each "
            "formation's status and threat, and the share of `env.max_steps` that has passed. "
            "Bearings are measured from each formation's heading.",
            observation,
        ),
        "world_frame_observation": Feature(
            "The same values as `observation`, with bearings measured from the "
            "battlefield's x axis.",
            observation,
        ),
        "ranked_observation": Feature(
            "The same values as `observation`, with formations sorted so that the one "
            "with the nearest threat comes first. Left and right are swapped if the threats lie "
            "mostly to the right.",
            observation,
        ),
        "ranked_threats": Feature(
            "Seven values for each formation's threat, sorted like `ranked_observation`: "
            "its distance on three scales, that distance minus the mean over formations, its "
            "bearing, the absolute bearing, and the formation's lead in strength.",
            THREAT_DETAILS * formations,
        ),
        "ranking": Feature(
            "The place of each formation in `ranked_observation`, and a flag for whether "
            "left and right were swapped. MAPPO chooses orders in that sorted view, and uses this "
            "feature to map them back.",
            _ranks(formations),
        ),
    }

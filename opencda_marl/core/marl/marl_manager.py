"""Joins the extractor and the configured algorithm, for the trainer and for a caller's own loop."""

import logging
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np

from opencda_marl.config import Config, ConfigSource, load_config
from opencda_marl.config.limits import first_breach
from opencda_marl.config.loader import Trained
from opencda_marl.contracts.formats import scenario_text
from opencda_marl.contracts.spec import WorldSpec
from opencda_marl.contracts.transitions import Transitions
from opencda_marl.contracts.world import Policy, Step, View
from opencda_marl.core.marl.algorithms import make_algorithm
from opencda_marl.core.marl.extractor import ObservationExtractor
from opencda_marl.envs import world_spec
from opencda_marl.errors import ConfigError

log = logging.getLogger(__name__)


class Decision(NamedTuple):
    agent_ids: np.ndarray
    observations: np.ndarray
    actions: np.ndarray  # in the learner's units
    world_actions: np.ndarray


class MARLManager:
    """`config` is a preset name, a path or a mapping; `spec` describes a world of your own."""

    def __init__(self, config: ConfigSource, spec: WorldSpec | None = None) -> None:
        self._source, self._own_spec = config, spec
        self._configure(load_config(config))
        self.algorithm = make_algorithm(self.extractor.config, self.extractor.layout, self.spec)
        self._attach()
        self._may_change = not isinstance(config, Config)  # until it has seen or loaded something

    def _attach(self) -> None:
        self.algorithm.before_loading, self.algorithm.before_seeing = self._inherit, self._suit

    def _configure(self, config: Config) -> None:
        spec = config.MARL.settings.narrowed(self._own_spec or world_spec(config.env))
        if breach := first_breach(config, spec):
            raise ConfigError(f"{'.'.join(breach[0])} {breach[1]}")
        self.config, self.spec, self.extractor = config, spec, ObservationExtractor(config, spec)

    def _inherit(self, trained: Trained) -> None:
        """Weights that are loaded bring what they saw, and the preset as it then was."""
        self._may_change = False
        if isinstance(self._source, Config):
            self._rebuild(self.config.inheriting(trained.env))
        elif trained.bears_on(self.config):
            self._rebuild(load_config(self._source, trained=trained))

    def _suit(self, seen: Any) -> None:
        """A program of release 0.2 passes vectors that fit a preset only as it then was."""
        may_change, self._may_change = self._may_change and not self.algorithm.timesteps, False
        if not may_change or isinstance(seen, Mapping) or self.extractor.layout.fits(seen):
            return
        former = load_config(self._source, trained=Trained({}, format_version=1))
        if former != self.config and ObservationExtractor(former, self._own_spec).layout.fits(seen):
            was, now = (scenario_text(each.kind.knowledge) for each in (self.config, former))
            notice = (
                f"these observations are for '{former.name}' as it was in release 0.2, so {was} "
                f"rises to {now}; to prevent that, build the environment with {was}"
            )
            log.warning("%s", notice, extra={"label": "notice"})
            self._rebuild(former)

    def _rebuild(self, config: Config) -> None:
        """In place, since the caller holds the algorithm."""
        if config != self.config:
            self._configure(config)
            arguments = self.extractor.config, self.extractor.layout, self.spec
            type(self.algorithm).__init__(self.algorithm, *arguments)
            self._attach()

    # All agents of all worlds at once

    def act(self, view: View) -> np.ndarray:
        """The policy as it is evaluated: without exploration, in the world's units."""
        actions = self.algorithm.act(self.extractor.observe(view), explore=False)
        return self.spec.action.to_world(actions)

    def explore(self, view: View, warmup_policy: Policy | None = None) -> Decision:
        observations = self.extractor.observe(view)
        if warmup_policy is not None and self.algorithm.warming_up:
            actions = self.spec.action.to_learner(warmup_policy.act(view))
        else:
            actions = self.algorithm.act(observations, explore=True)
        return Decision(view.agent_ids, observations, actions, self.spec.action.to_world(actions))

    def record(self, decision: Decision, step: Step) -> None:
        transitions = Transitions.build(
            agent_id=decision.agent_ids,
            observation=decision.observations,
            action=decision.actions,
            reward=step.reward if step.reward_by_tick is None else step.reward_by_tick,
            next_observation=self.extractor.observe(step.final_view),
            terminated=step.terminated,
            truncated=step.truncated,
            ticks=step.ticks,
            gamma=self.algorithm.gamma,
        )
        self.algorithm.observe(transitions)
        for _ in step.episodes:
            self.algorithm.end_episode()

    def update(self) -> dict[str, float]:
        """Learn once and return the losses; nothing during warm-up."""
        updates = self.algorithm.updates
        report = self.algorithm.update() or {}
        self.algorithm.updates = updates + bool(report)  # a user's algorithm need not count them
        return report

    # One agent at a time

    def select_action(
        self, multi_agent_obs: Mapping[Any, Any], ego_agent_id: Hashable, training: bool = True
    ) -> Any:
        """At the intersection, a target speed in km/h.

        `multi_agent_obs` maps each agent's id to its `vehicle_data` dict or an extracted vector.
        """
        self._suit(multi_agent_obs.get(ego_agent_id, {}))
        state = self.extractor.observe_agent(multi_agent_obs, ego_agent_id)
        return self.algorithm.select_action(state, training)

    def store_transition(
        self,
        obs: Mapping[Any, Any],
        ego_id: Hashable,
        action: Any,
        reward: float,
        next_obs: Mapping[Any, Any] | None,
        done: bool,
        truncated: bool = False,
        ticks: int | None = None,
    ) -> None:
        """`done` means terminated, and wins over `truncated`. Then `next_obs` may lack it."""
        self._suit(obs.get(ego_id, {}))
        state = self.extractor.observe_agent(obs, ego_id)
        next_obs = next_obs or {}
        if done and ego_id not in next_obs:
            next_state = state
        else:
            next_state = self.extractor.observe_agent(next_obs, ego_id)
        self.algorithm.observe_one(
            state, action, reward, next_state, done, truncated, ticks, ego_id
        )

    def reset_episode(self) -> None:
        self.algorithm.reset_episode()

    def get_training_info(self) -> dict[str, Any]:
        return self.algorithm.get_training_info()

"""The CARLA client, in a process of its own, which `server.Server` starts and calls.

The library's threads can abort their process when a server stalls, which must not end a training
run. Once its caller has gone, for whatever reason, this process tidies up the server and exits.
"""

import contextlib
import math
import os
import pickle
import sys
from collections.abc import Sequence
from typing import Any

from opencda_marl.errors import InputError, suggest
from opencda_marl.extras import import_extra
from opencda_marl.worlds.traffic.config.carla import CarlaConfig
from opencda_marl.worlds.traffic.simulators.carla.actors import Actors, Start, Tick

SUBSTEP_S = 0.01
LOADING_TIMEOUTS = 5  # a map takes far longer than any other call
_CHANGED_SETTINGS = (
    *("synchronous_mode", "fixed_delta_seconds", "no_rendering_mode"),
    *("substepping", "max_substep_delta_time", "max_substeps"),
)


class Client:
    """The library reports every failure, a time-out included, as a plain RuntimeError."""

    def __init__(self) -> None:
        self._actors: Actors | None = None
        self._found: dict[str, Any] | None = None

    def connect(
        self, config: CarlaConfig, found: dict[str, Any] | None
    ) -> tuple[dict[str, Any], str, str]:
        """Returns the settings to restore later, the server's version and the library's.

        After a lost connection the server may still have our settings, so `found` is preferred.
        """
        self._carla = import_extra("carla", "carla", "env.simulator=carla")
        self._timeout = config.timeout
        self._client = self._carla.Client(config.host, config.port, 2)
        self._client.set_timeout(config.timeout)
        versions = self._client.get_server_version(), self._client.get_client_version()
        settings = self._client.get_world().get_settings()
        self._found = found or {name: getattr(settings, name) for name in _CHANGED_SETTINGS}
        return self._found, *versions

    def load(self, opendrive: str | None, tick_s: float, config: CarlaConfig) -> None:
        """Load the town that `config` names, or else generate a world from `opendrive`."""
        self.clear()
        self._actors = None
        # The settings come first, and loading keeps them. With too few substeps CARLA only warns.
        substeps = max(10, math.ceil(tick_s / SUBSTEP_S))
        ours = True, tick_s, not config.rendering, True, SUBSTEP_S, substeps
        self._apply(dict(zip(_CHANGED_SETTINGS, ours, strict=True)))
        self._client.set_timeout(LOADING_TIMEOUTS * self._timeout)
        try:
            world = self._load_town(config.town) if config.town else self._generate(opendrive)
        finally:
            self._client.set_timeout(self._timeout)
        self._actors = Actors(self._carla, self._client, world, config.blueprint)

    def opendrive(self) -> str:
        return self._loaded.map.to_opendrive()

    def roads_near(self, places: Sequence[complex], height_m: float) -> list[complex]:
        roads = (self._loaded.road_near(place, height_m) for place in places)
        return [complex(road.x, road.y) for road in roads]

    def tick(
        self, gone: list[int], starts: list[Start], controls: dict[int, tuple], height_m: float
    ) -> Tick:
        """New cars get no control in their first tick, which they spend in the air."""
        actors = self._loaded
        actors.remove(gone)
        new = actors.spawn(starts, height_m) if starts else []
        actors.drive(controls)
        motions = actors.motions([*controls, *filter(None, new)])
        return Tick(new, motions, list(actors.contacts()), actors.refusal)

    def clear(self) -> None:
        if self._actors is not None:
            self._actors.remove_all()

    def leave(self) -> None:
        """Restore the server's settings. If it stayed synchronous, its next user would hang."""
        if self._found is not None:
            self.clear()
            self._apply(self._found)

    @property
    def _loaded(self) -> Actors:
        assert self._actors is not None
        return self._actors

    def _apply(self, values: dict[str, Any]) -> None:
        world = self._client.get_world()
        settings = world.get_settings()
        for name, value in values.items():
            setattr(settings, name, value)
        world.apply_settings(settings, self._timeout)

    def _load_town(self, town: str) -> Any:
        towns = [name.rpartition("/")[2] for name in self._client.get_available_maps()]
        if town.rpartition("/")[2] not in towns:
            raise InputError(f"env.carla.town: the server has no '{town}'. {suggest(town, towns)}")
        return self._client.load_world(town, reset_settings=False)

    def _generate(self, opendrive: str | None) -> Any:
        # By default every road would be lined with walls.
        mesh = self._carla.OpendriveGenerationParameters(
            vertex_distance=1.0, wall_height=0.0, additional_width=1.5
        )
        mesh.enable_pedestrian_navigation = False
        return self._client.generate_opendrive_world(opendrive, mesh, reset_settings=False)


def serve() -> None:
    """Calls come pickled on stdin, and results or errors go back on stdout."""
    client, answers = Client(), os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)  # what the library prints must not mix with the answers
    try:
        with contextlib.suppress(EOFError, BrokenPipeError, pickle.UnpicklingError):
            while True:
                method, arguments = pickle.load(sys.stdin.buffer)
                try:
                    answer = getattr(client, method)(*arguments)
                except (RuntimeError, InputError) as error:
                    answer = error
                answers.write(pickle.dumps(answer))
    finally:
        try:
            client.leave()
        except RuntimeError as error:
            print(f"warning: restart the CARLA server, which could not be tidied up ({error})")
    sys.stdout.flush()
    os._exit(0)  # the library's destructors can wait on a server that has gone


if __name__ == "__main__":
    serve()

"""The connection to a CARLA server, which a process's worlds share."""

import atexit
import logging
import math
import socket
import time
from contextlib import closing
from functools import cache
from typing import Any, ClassVar

from opencda_marl.envs.traffic.config import CarlaConfig
from opencda_marl.envs.traffic.simulators.carla.actors import Actors
from opencda_marl.errors import InputError, suggest
from opencda_marl.extras import import_extra

SUBSTEP_S = 0.01
LOADING_TIMEOUTS = 5  # a map takes far longer than any other call
POLL_S = 0.2

log = logging.getLogger(__name__)


def library() -> Any:
    return import_extra("carla", "carla", "env.simulator=carla")


class Server:
    """While it is open the server is synchronous, and this is the only client that ticks.

    The library reports every failure, a time-out included, as a plain RuntimeError.
    """

    _open: ClassVar[dict[tuple[str, int], "Server"]] = {}

    def __init__(self, config: CarlaConfig) -> None:
        self.config, self.carla = config, library()
        self.actors: Actors | None = None  # None until a world is loaded
        self.holder: object = None  # the simulator whose cars those are
        self.episodes = 0  # since the world was loaded
        self._users = 0
        self._client: Any = None
        self._settings_found: Any = None
        self._loaded: object = None

    @classmethod
    def open(cls, config: CarlaConfig) -> "Server":
        """Each call needs its `close`."""
        if (server := cls._open.get((config.host, config.port))) is None:
            server = cls(config)
            try:
                server.connect(wait=False)
            except (RuntimeError, OSError, UnicodeError) as error:
                raise InputError(
                    f"no CARLA server answers at {server.address} ({error}). Start one, as in "
                    f"./CarlaUE4.sh -RenderOffScreen -carla-rpc-port={config.port}, or set "
                    "env.carla.host, env.carla.port or a longer env.carla.timeout"
                ) from error
            cls._open[config.host, config.port] = server
            atexit.register(server._leave)
        server._users += 1
        return server

    def close(self) -> None:
        self._users -= 1
        if not self._users:
            del self._open[self.config.host, self.config.port]
            atexit.unregister(self._leave)
            self._leave()

    @property
    def address(self) -> str:
        return f"{self.config.host}:{self.config.port}"

    @property
    def connected(self) -> bool:
        return self._client is not None

    def connect(self, *, wait: bool) -> None:
        """With `wait`, a server that is still starting has the time-out in which to do so."""
        self._await_port(time.monotonic() + wait * self.config.timeout)
        client = self.carla.Client(self.config.host, self.config.port, 2)
        client.set_timeout(self.config.timeout)
        theirs, ours = client.get_server_version(), client.get_client_version()
        if theirs != ours:
            log.warning("the CARLA server is version %s, and its client here %s", theirs, ours)
        found = client.get_world().get_settings()
        # After a lost connection, what is found may be our own.
        self._client, self._settings_found = client, self._settings_found or found

    def disconnect(self) -> None:
        """From a server that does not answer. Loading a world anew removes what is left on it."""
        if self.actors is not None:
            self.actors.abandon()
        self._client = self.actors = self.holder = self._loaded = None

    def load(self, opendrive: str | None, tick_s: float, config: CarlaConfig, *, anew: bool) -> Any:
        """The town that `config` names, or else a world generated from `opendrive`."""
        wanted = config.town or opendrive, tick_s, config.rendering, config.blueprint
        if anew or wanted != self._loaded:
            self._remove_actors()
            self._set_synchronous(tick_s, config.rendering)  # first, so that loading keeps it
            self._client.set_timeout(LOADING_TIMEOUTS * self.config.timeout)
            try:
                world = self._load_town(config.town) if config.town else self._generate(opendrive)
            finally:
                self._client.set_timeout(self.config.timeout)
            self.actors = Actors(self.carla, self._client, world, config.blueprint)
            self._loaded, self.episodes = wanted, 0
        return self.actors

    def _await_port(self, deadline: float) -> None:
        """The library would wait out its time-out, and never try a second time."""
        while True:
            try:
                address = self.config.host, self.config.port
                socket.create_connection(address, self.config.timeout).close()
                return
            except OSError:
                if time.monotonic() + POLL_S > deadline:
                    raise
                time.sleep(POLL_S)

    def _set_synchronous(self, tick_s: float, rendering: bool) -> None:
        world = self._client.get_world()
        settings = world.get_settings()
        settings.synchronous_mode, settings.fixed_delta_seconds = True, tick_s
        settings.no_rendering_mode = not rendering
        # With too few substeps for a tick, CARLA only prints a warning.
        settings.substepping, settings.max_substep_delta_time = True, SUBSTEP_S
        settings.max_substeps = max(10, math.ceil(tick_s / SUBSTEP_S))
        world.apply_settings(settings, self.config.timeout)

    def _load_town(self, town: str) -> Any:
        towns = [name.rpartition("/")[2] for name in self._client.get_available_maps()]
        if town.rpartition("/")[2] not in towns:
            raise InputError(f"{self.address} has no town '{town}'. {suggest(town, towns)}")
        return self._client.load_world(town, reset_settings=False)

    def _generate(self, opendrive: str | None) -> Any:
        # By default every road would be lined with walls.
        mesh = self.carla.OpendriveGenerationParameters(
            vertex_distance=1.0, wall_height=0.0, additional_width=1.5
        )
        mesh.enable_pedestrian_navigation = False
        return self._client.generate_opendrive_world(opendrive, mesh, reset_settings=False)

    def _remove_actors(self) -> None:
        if self.actors is not None:
            self.actors.remove_all()
        self.actors = self.holder = self._loaded = None

    def _leave(self) -> None:
        """A server that is left synchronous hangs its next user."""
        try:
            if self.connected:
                self._remove_actors()
                self._client.get_world().apply_settings(self._settings_found, self.config.timeout)
        except RuntimeError as error:
            log.warning(
                "could not tidy up %s; restart it before its next use (%s)", self.address, error
            )
        finally:
            self.disconnect()


@cache
def town_opendrive(config: CarlaConfig, tick_s: float) -> str:
    with closing(Server.open(config)) as server:
        try:
            return server.load(None, tick_s, config, anew=False).map.to_opendrive()
        except RuntimeError as error:
            raise InputError(f"{server.address} did not load {config.town}: {error}") from error

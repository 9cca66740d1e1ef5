"""The connection to a CARLA server, which a process's worlds share."""

import contextlib
import logging
import os
import pickle
import socket
import subprocess
import sys
import tempfile
import time
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any, ClassVar

import opencda_marl
from opencda_marl.errors import InputError
from opencda_marl.extras import require_extra
from opencda_marl.worlds.traffic.config.carla import CarlaConfig

POLL_S = 0.2
LOADING_TRIES = 3

log = logging.getLogger(__name__)


class ClientCrashError(RuntimeError):
    """The library has aborted its process."""


class Server:
    """While it is open the server is synchronous, and ours is the only client that ticks."""

    _open: ClassVar[dict[tuple[str, int], "Server"]] = {}

    def __init__(self, config: CarlaConfig) -> None:
        self.config = config
        self.holder: object = None  # the simulator whose cars are on it
        self.episodes = 0  # since the world was loaded
        self._users = 0
        self._client: Any = None
        self._settings_found: dict[str, Any] | None = None
        self._loaded: object = None

    @classmethod
    def open(cls, config: CarlaConfig) -> "Server":
        """Each call needs its `close`."""
        require_extra("carla", "carla", "env.simulator=carla")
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
        server._users += 1
        return server

    def close(self) -> None:
        self._users -= 1
        if not self._users:
            del self._open[self.config.host, self.config.port]
            self.disconnect(tidily=True)

    @property
    def address(self) -> str:
        return f"{self.config.host}:{self.config.port}"

    @property
    def connected(self) -> bool:
        return self._client is not None

    def connect(self, *, wait: bool) -> None:
        """With `wait`, a server that is still starting is given `env.carla.timeout` to do so."""
        self._await_port(time.monotonic() + wait * self.config.timeout)
        paths = [str(Path(opencda_marl.__file__).parents[1]), os.environ.get("PYTHONPATH")]
        home = {"HOME": tempfile.gettempdir()}  # without one, importing the library crashes
        self._client = subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.client"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=home | os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, paths))},
            start_new_session=True,  # so that Ctrl-C leaves it to tidy up
        )
        try:
            self._settings_found, theirs, ours = self.call(
                "connect", self.config, self._settings_found
            )
        except BaseException:
            self.disconnect()
            raise
        if theirs != ours:
            log.warning("the CARLA server is version %s, and its client here %s", theirs, ours)

    def disconnect(self, *, tidily: bool = False) -> None:
        """End the client. Unless `tidily`, it is killed, and the next load removes its cars."""
        client, self._client, self.holder, self._loaded = self._client, None, None, None
        if client is not None:
            if not tidily:
                client.kill()
            client.communicate()

    def call(self, method: str, *arguments: Any) -> Any:
        """Call a method of `client.Client` in the client's process."""
        try:
            self._client.stdin.write(pickle.dumps((method, arguments)))
            self._client.stdin.flush()
            answer = pickle.load(self._client.stdout)
        except (EOFError, BrokenPipeError, pickle.UnpicklingError) as error:
            raise ClientCrashError("its client library crashed") from error
        if isinstance(answer, Exception):
            raise answer
        return answer

    def load(
        self, opendrive: str | None, tick_s: float, config: CarlaConfig, *, anew: bool
    ) -> None:
        """Make sure that this world is loaded, with none of our cars in it."""
        wanted = config.town or opendrive, tick_s, config.rendering, config.blueprint
        if wanted == self._loaded and not anew:
            self.call("clear")
            return
        self.holder = self._loaded = None
        for attempt in count(1):
            try:
                self.call("load", opendrive, tick_s, config)
                break
            except ClientCrashError:  # the library's threads can crash as the world changes
                self.disconnect()
                if attempt == LOADING_TRIES:
                    raise
                self.connect(wait=True)
        self._loaded, self.episodes = wanted, 0

    def _await_port(self, deadline: float) -> None:
        """Poll the port. The library would wait out its whole time-out, and never try again."""
        while True:
            try:
                address = self.config.host, self.config.port
                socket.create_connection(address, self.config.timeout).close()
                return
            except OSError:
                if time.monotonic() + POLL_S > deadline:
                    raise
                time.sleep(POLL_S)


@cache
def town_opendrive(config: CarlaConfig, tick_s: float) -> str:
    with contextlib.closing(Server.open(config)) as server:
        try:
            server.load(None, tick_s, config, anew=False)
            return server.call("opendrive")
        except RuntimeError as error:
            raise InputError(f"{server.address} did not load {config.town}: {error}") from error

"""The `env.carla` section."""

from pydantic import Field

from opencda_marl.support.settings import Count, Number, PositiveCount, Section


class CarlaConfig(Section):
    host: str = Field("127.0.0.1", description="The host name or IP address of the CARLA server.")
    port: PositiveCount = Field(
        2000, le=65_535, description="The port on which the CARLA server listens."
    )
    timeout: Number = Field(
        20,
        gt=0,
        description="The time in seconds to wait for an answer from the server. Loading a world "
        "may take five times as long.",
    )
    town: str | None = Field(
        None,
        description="The name of a server map to load, such as `Town02`. Null generates the road "
        "from `env.map` or from the built-in junction.",
    )
    blueprint: str | None = Field(
        None,
        description="The CARLA vehicle model of every car, such as `vehicle.audi.tt`; null means "
        "a Lincoln MKZ, or another model if the server has no MKZ.",
    )
    rendering: bool = Field(
        False, description="Whether the server draws the world, which is much slower."
    )
    reload_episodes: Count = Field(
        10,
        description="The number of episodes between reloads of the server's world, which guard "
        "against freezes in long runs; 0 turns these reloads off.",
    )
    reconnects: Count = Field(
        3,
        le=1000,
        description="The number of attempts to reconnect to a lost server before the run stops.",
    )

"""CARLA's wire protocol: msgpack calls on one port, and a stream for each sensor on another."""

import asyncio
import json
import os
import socket
import struct
import sys
import time
from collections import defaultdict
from pathlib import Path

import msgpack

from tests.carla_stand_in.faults import Faults
from tests.carla_stand_in.world import (
    EPISODE_STREAM,
    SENSOR,
    VEHICLES,
    RefusedError,
    World,
)

LOOPBACK = "127.0.0.1"
SPAWN, DESTROY, CONTROL, TARGET_VELOCITY = 0, 1, 2, 8
VOID = [[False]]


def value(result):
    return [[1, result]]


def failure(error):
    return [[0, [str(error)]]]


class Calls:
    """A method for each remote call, which returns the reply as it goes on the wire."""

    def __init__(self, world, towns):
        self.world, self.towns = world, towns
        self.map_name, self.opendrive, self.sent = "Empty", "<OpenDRIVE/>", None
        self.loads, self.busy_s = [], 0.0

    def version(self):
        return value(self.world.faults.version)

    def get_episode_info(self):
        return value([self.world.episode, [self.world.token(EPISODE_STREAM)]])

    def get_sensor_token(self, stream):
        return value([self.world.token(stream)])

    def get_episode_settings(self):
        return value(self.world.settings)

    def set_episode_settings(self, settings):
        self.world.settings = settings
        return value(self.world.frame)

    def get_required_files(self, *_):
        return value([])

    query_lights_state = get_required_files

    def get_available_maps(self):
        return value([f"/Game/Carla/Maps/{town}" for town in self.towns])

    def get_map_info(self):
        return value([self.map_name, []])

    def get_map_data(self):
        return value(self.opendrive)

    def get_navigation_mesh(self):
        return value(b"")

    def copy_opendrive_to_file(self, text, parameters):
        self.sent = text, parameters[2]
        return VOID

    def load_new_episode(self, name, reset_settings, _layers):
        generated = name not in self.towns
        self.opendrive, walls = self.sent if generated else (Path(self.towns[name]).read_text(), 0)
        self.map_name = f"{name}{self.world.episode}"
        self.loads.append(name)
        if reset_settings or not self.world.synchronous:
            self.world.misuse.append("a world was loaded without the synchronous settings")
        if walls:
            self.world.misuse.append("the roads were generated with walls")
        self.world.begin_episode(self.opendrive, generated)
        return VOID

    def get_actor_definitions(self):
        names = *VEHICLES[self.world.faults.version], SENSOR
        return value([[1, name, name.replace(".", ","), []] for name in names])

    def get_actors_by_id(self, ids):
        return value([self.world.describe(number) for number in ids if number in self.world.kinds])

    def get_actor_bounding_box(self, _number):
        self.world.counts["bounding_box"] += 1
        return value(self.world.box())

    def apply_batch(self, commands, tick):
        answers = [self._command(*command[0]) for command in commands]
        if tick:
            self.world.tick()
        return answers

    def tick_cue(self):
        self.world.tick() if self.world.synchronous else self.world.publish()
        return value(self.world.frame)

    def report(self):
        world = self.world
        held = {"actors": len(world.cars) + len(world.sensors), "settings": world.settings}
        done = {"loads": self.loads, "ticks": world.ticks, "counts": world.counts}
        done["busy_s"] = self.busy_s
        seen = {"misuse": sorted(set(world.misuse)), "crashed": len(world.crashed)}
        return held | done | seen | {"traces": world.traces, "opendrive": self.opendrive}

    def _command(self, kind, fields):
        world = self.world
        try:
            if kind == SPAWN:
                description, transform, parent = fields[:3]
                return value(world.spawn(description[1], transform, parent[-1]))
            if kind == DESTROY:
                world.destroy(fields[0])
            elif kind == CONTROL:
                world.control(fields[0], *fields[1][:7])
            elif kind == TARGET_VELOCITY:
                world.actor(fields[0]).speed = abs(complex(*fields[1][:2]))
            else:
                raise NotImplementedError(f"batch command {kind}")
            return value(fields[0])
        except RefusedError as error:
            return failure(error)


class Server:
    def __init__(self, faults, car, towns):
        self.faults, self.stream_port = Faults(**faults), None
        self.listeners = defaultdict(list)
        self.calls = Calls(World(self.faults, car, self.token, self.send), towns)

    def token(self, stream):
        return struct.pack("<IHBB16s", stream, self.stream_port, 1, 1, socket.inet_aton(LOOPBACK))

    def send(self, stream, payload):
        for listener in self.listeners[stream]:
            listener.write(struct.pack("<I", len(payload)) + payload)

    async def serve(self, port):
        streams = await asyncio.start_server(self._stream, LOOPBACK, 0)
        self.stream_port = streams.sockets[0].getsockname()[1]
        calls = await asyncio.start_server(self._answer, LOOPBACK, port)
        print(calls.sockets[0].getsockname()[1], flush=True)
        while True:
            await asyncio.sleep(0.01)
            if not self.calls.world.synchronous:
                self.calls.world.publish()

    async def _stream(self, reader, writer):
        if len(asked := await reader.read(4)) == 4:
            (listeners := self.listeners[struct.unpack("<I", asked)[0]]).append(writer)
            await asyncio.gather(reader.read(), return_exceptions=True)  # until it hangs up
            listeners.remove(writer)
        writer.close()

    async def _answer(self, reader, writer):
        requests, frozen = msgpack.Unpacker(max_buffer_size=2**28), False
        while received := await reader.read(2**20):
            started = time.perf_counter()
            requests.feed(received)
            for *kind_and_id, method, (_, *arguments) in requests:
                if method == "tick_cue" and not frozen:
                    frozen = self._strikes()
                if not frozen:
                    answer = getattr(self.calls, method)(*arguments)
                    if kind_and_id[0] == 0:
                        writer.write(msgpack.packb([1, kind_and_id[1], None, answer]))
            self.calls.busy_s += time.perf_counter() - started
        writer.close()

    def _strikes(self):
        """Whether this tick is the one at which it freezes."""
        tick = self.calls.world.ticks + 1
        if tick == self.faults.dies_at:
            os._exit(0)
        if tick == self.faults.freezes_at:
            self.faults.freezes_at = None
            return True
        return False


if __name__ == "__main__":
    options = json.loads(sys.argv[1])
    asyncio.run(Server(options["faults"], options["car"], options["towns"]).serve(options["port"]))

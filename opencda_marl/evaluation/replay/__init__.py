"""One episode as an offline HTML page, or as a GIF."""

import io
from collections.abc import Mapping
from typing import Any

import numpy as np
from PIL import Image

from opencda_marl.contracts.formats import scenario_text
from opencda_marl.contracts.recording import Recording
from opencda_marl.contracts.world import Policy, World
from opencda_marl.evaluation.pages import render
from opencda_marl.support.run_paths import public_name, public_settings

MAX_PAGE_BYTES = 1_900_000
SECONDS_IN_A_PAGE, MOST_PAGES, LEAST_ROW_BYTES = 900, 5, 20
GIF_FRAMES, GIF_FRAME_MS, GIF_COLOURS = 300, 80, 160
AROUND_AN_EVENT_S = (-8, 2)  # what a GIF that opens at one shows


def play(recording: Recording, world: World, policy: Policy, seed: int) -> Recording:
    """Fill a recording with the first episode of a world that has one copy."""
    view = world.reset(seed)
    recording.start()
    while recording.episode is None:
        view = recording.step(policy.act(view)).view
    return recording


def caption_of(episode: int, seed: int, source: str, scenario: Mapping[str, Any]) -> str:
    played = f"played by {public_name(source)}: {scenario_text(public_settings(scenario))}"
    return f"Test episode {episode} of evaluation seed {seed}, {played}"


def as_page(recording: Recording, name: str, caption: str) -> bytes:
    """A long or crowded episode keeps every second frame, or fewer, until it fits."""
    texts = {"name": name, "caption": caption, "outcome": recording.outcome()}
    template = "zoomable_replay.html" if recording.zoomable else "replay.html"
    for part in ("scene.js", "legend.html"):
        texts[part.partition(".")[0]] = recording.asset(part)
    # A long episode gets a larger page, because cars cut corners if frames are seconds apart.
    seconds = recording.frames[-1].tick / recording.ticks_per_second
    most_bytes = int(MAX_PAGE_BYTES * np.clip(seconds / SECONDS_IN_A_PAGE, 1, MOST_PAGES))
    rows = sum(len(frame.ids) for frame in recording.frames)
    stride = max(rows * LEAST_ROW_BYTES // most_bytes, 1)
    while True:
        page = render(template, replay=recording.plain(stride), **texts).encode()
        if len(page) <= most_bytes or not rows or stride >= len(recording.frames):
            return page
        stride = max(stride + 1, stride * len(page) // most_bytes)


def as_gif(recording: Recording) -> bytes:
    stride = max(recording.least_gif_stride, -(-len(recording.frames) // GIF_FRAMES))
    kept = recording.kept(stride)
    if recording.opening:
        ticks = [frame.tick for frame in recording.frames]
        around = recording.opening.tick + np.array(AROUND_AN_EVENT_S) * recording.ticks_per_second
        first, last = np.searchsorted(ticks, around)
        kept = list(range(max(first - 1, 0), min(last + 1, len(ticks))))
    images = [recording.image(index) for index in kept]
    bands = [Image.new("RGB", (images[0].width, 80), colour) for colour in recording.key_colours]
    samples = [np.asarray(image) for image in (*images[:: max(1, len(images) // 12)], *bands)]
    palette = Image.fromarray(np.vstack(samples)).quantize(GIF_COLOURS)
    first, *rest = (image.quantize(palette=palette, dither=0) for image in images)  # type: ignore[arg-type]
    first.save(
        file := io.BytesIO(),
        "GIF",
        save_all=True,
        append_images=rest,
        duration=GIF_FRAME_MS,
        loop=0,
    )
    return file.getvalue()

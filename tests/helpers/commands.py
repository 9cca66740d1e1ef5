"""The commands that a manual shows."""

import re
import shlex
from itertools import pairwise

from opencda_marl.config import resolve
from opencda_marl.config.overrides import read_choices
from opencda_marl.config.presets import presets

SHORT_TESTS = ["env.max_steps=100", "evaluation.episodes=2"]
SHORT = [
    *SHORT_TESTS,
    "training.total_timesteps=1500",
    "evaluation.validation_episodes=2",
    "env.num_worlds=2",
]
NEEDS_A_FILE = re.compile(r"\.(py|xodr|xml|sumocfg|pth|json|csv)\b|\.\.")


def commands_in(text):
    """What follows `python opencda.py` on each line that begins with it."""
    return re.findall(r"^ *python opencda.py (.*)$", re.sub(r"\\\n *", "", text), re.MULTILINE)


def assert_valid(cli, command):
    """Checks the flags, and the settings too unless they need a file or a run of the reader's."""
    words = shlex.split(command.partition(" > ")[0], comments=True)
    status, _, err = cli(*words, "--help")
    assert status == 0, err
    preset = next((word for word in words if word in presets()), None)
    if preset and not NEEDS_A_FILE.search(command):
        flagged = {after for flag, after in pairwise(words) if flag.startswith("--")}
        settings = [word for word in words if "=" in word and word not in flagged]
        settings += ["MARL.training=false"] * (words[0] in ("compare", "watch"))
        resolve(preset, [choices[-1] for choices in read_choices(settings)])

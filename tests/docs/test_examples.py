"""The docs' examples run as they are written, on smaller budgets."""

import json
import re
import shlex
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"
EXTENDING = (DOCS / "extending.md").read_text(encoding="utf-8")
COMMANDS = re.findall(r"^python opencda.py (.*)$", EXTENDING, re.MULTILINE)
SHORT = [
    "training.total_timesteps=1500",
    "evaluation={episodes: 2, validation_episodes: 2}",
    "env.num_worlds=2",
    "env.max_steps=100",
]


def python_blocks(text):
    return re.findall(r"```python\n(.*?)```", text, re.DOTALL)


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_on_the_extending_page(cli, command):
    for block in python_blocks(EXTENDING):
        Path(block.split()[1]).write_text(block)
    status, out, err = cli(*shlex.split(command), *SHORT, "--json")
    assert status == 0, err
    if command.startswith("check"):
        assert err.count("ok: ") == 5
        return
    result = json.loads(out)
    assert result["timesteps"] >= 1500
    assert result["evaluation"]["mean_return"] == -5 or "Corridor" not in command


def test_the_python_page(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for block in python_blocks((DOCS / "python.md").read_text(encoding="utf-8")):
        exec(block, names)
    assert Path("mine/checkpoints/dqn/best_checkpoint.pth").exists()
    assert names["manager"].get_training_info()["timesteps"] > names["env"].metrics["vehicles"] > 0

"""Whatever a file holds, it loads or gets our own error."""

import pickle
import shutil
import zipfile
from pathlib import Path

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from opencda_marl.config import resolve
from opencda_marl.config.algorithms import SECTIONS
from opencda_marl.core.marl.marl_manager import MARLManager
from opencda_marl.errors import CheckpointError, InputError
from opencda_marl.storage.checkpoint_file import Checkpoint
from tests.helpers.runs import same_weights

RUNS = Path(__file__).parents[1] / "fixtures" / "format_1" / "checkpoints"
SAMPLE = RUNS / "td3" / "best_checkpoint.pth"
ODD_VALUES = [
    None,
    -1,
    10**30,
    float("nan"),
    "x",
    [],
    {},
    [[]],
    {"__array__": 3},
    torch.zeros(0),
    torch.ones(3, 3),
]


@settings(max_examples=80)
@given(st.floats(0, 1), st.integers(0, 40), st.binary(max_size=4))
def test_damaged_bytes_give_an_error_or_the_same_weights(tmp_path_factory, where, cut, added):
    data, path = SAMPLE.read_bytes(), tmp_path_factory.getbasetemp() / "damaged.pth"
    at = int(where * len(data))
    path.write_bytes(data[:at] + added + data[at + (cut or len(added)) :])
    try:
        weights = Checkpoint.read(path).policies["main"]
    except CheckpointError as error:
        assert "damaged.pth" in str(error)  # noqa: PT017
    else:
        assert same_weights(weights, Checkpoint.read(SAMPLE).policies["main"])


@pytest.mark.slow
@settings(max_examples=50)
@given(
    st.sampled_from(list(SECTIONS)),
    st.lists(st.integers(0, 99), min_size=1, max_size=5),
    st.sampled_from(ODD_VALUES),
)
def test_any_value_anywhere_restores_or_gets_our_error(tmp_path_factory, run, turns, value):
    source, path = RUNS / run / "latest_checkpoint.pth", tmp_path_factory.getbasetemp() / "odd.pth"
    learner = MARLManager(resolve(Checkpoint.read(source).config)).algorithm
    inner = content = torch.load(source, weights_only=True)
    for turn in turns:
        if isinstance(inner, dict) and inner:
            section, key = inner, list(inner)[turn % len(inner)]
            inner = section[key]
    section[key] = value
    torch.save(content, path)
    try:
        Checkpoint.read(path).restore(learner)
    except InputError as error:
        assert "odd.pth" in str(error)  # noqa: PT017
    else:
        assert all(torch.as_tensor(w).isfinite().all() for w in learner.weights().values())


@pytest.mark.slow
def test_a_file_that_would_swell_in_memory_is_refused(tmp_path):
    nested = [0]
    for _ in range(40):
        nested = [nested] * 9
    for number, bomb in enumerate([nested, torch.zeros(1).expand(10**12)]):
        torch.save({"format_version": 1, "policies": bomb}, tmp_path / f"{number}.pth")
    with zipfile.ZipFile(tmp_path / "2.pth", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("archive/data.pkl", bytes(10**7))
    for number in range(3):
        with pytest.raises(CheckpointError, match="over the limit"):
            Checkpoint.read(tmp_path / f"{number}.pth")


def test_a_checkpoints_config_gets_no_huge_network_and_no_say_in_where_files_go(cli):
    content = torch.load(SAMPLE, weights_only=True)
    content["config"]["folders"] = {"metrics": str(Path("theirs").resolve())}
    torch.save(content, "sent.pth")
    assert cli("--checkpoint", "sent.pth")[0] == 0
    assert not Path("theirs").exists()
    content["config"]["MARL"]["td3"]["hidden_dims"] = [8192] * 16
    torch.save(content, "sent.pth")
    for arguments in ([], ["-t", "td3_simple_v4", "training=false"]):
        status, _, err = cli("--checkpoint", "sent.pth", *arguments)
        assert (status, "over the limit" in err) == (2, True)


def test_opencda_marls_own_checkpoints_are_refused_by_name(tmp_path):
    (tmp_path / "table.pkl").write_bytes(pickle.dumps({"q_table": {}}))
    torch.save({"actor_state_dict": {}, "copy": shutil.copy}, tmp_path / "objects.pth")
    torch.save({"actor_state_dict": {}}, tmp_path / "plain.pth")
    for path in tmp_path.iterdir():
        with pytest.raises(CheckpointError, match=r"OpenCDA-MARL 1\.x cannot be used"):
            Checkpoint.read(path)

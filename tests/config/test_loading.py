import pytest
from hypothesis import given
from hypothesis import strategies as st

from opencda_marl.config import Config, resolve
from opencda_marl.config.messages import key_paths
from opencda_marl.config.presets import presets
from opencda_marl.errors import ConfigError

CLEAN = "MARL:\n  td3:\n    gamma: 0.9\n    batch_size: 32\n"


def from_file(tmp_path, content, *overrides):
    path = tmp_path / "mine.yaml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return resolve(path, overrides)


@pytest.mark.parametrize("name", [name for name in presets() if name != "sumo"])  # it needs a map
def test_every_preset_loads_and_reads_back_from_its_resolved_form(name):
    config = resolve(name)
    assert (config.name, bool(config.description)) == (name, True)
    assert resolve(config.plain()).plain() == config.plain()


def test_the_td3_presets_have_the_published_values():
    marl = resolve("td3_simple_v4").MARL
    published = {
        "learning_rate_actor": 0.0001,
        "learning_rate_critic": 0.001,
        "batch_size": 256,
        "memory_size": 100000,
        "gamma": 0.99,
        "tau": 0.005,
        "exploration_noise": 0.3,
        "noise_decay": 0.998,
        "min_noise": 0.05,
        "warmup_steps": 1000,
        "lstm_hidden": 256,
        "policy_freq": 2,
    }
    assert (marl.algorithm, marl.state_dim, marl.action_dim, marl.training) == ("td3", 8, 1, True)
    assert {key: getattr(marl.td3, key) for key in published} == published
    assert resolve("td3_guided").MARL.td3.hidden_dims == (512, 256)
    assert resolve("td3_large").MARL.td3.hidden_dims == (1024, 1024, 512, 256)


@pytest.mark.parametrize(
    ("key", "text", "value"),
    [
        ("tau", "1e-4", 1e-4),
        ("tau", '"0.001"', 0.001),
        ("memory_size", "1.0e5", 100_000),
        ("memory_size", "100_000", 100_000),
        ("use_per", "yes", True),
        ("use_per", '"false"', False),
        ("hidden_dims", "[64, 1e2]", (64, 100)),
    ],
)
def test_values_read_alike_in_files_and_overrides(tmp_path, key, text, value):
    filed = from_file(tmp_path, f"MARL:\n  td3:\n    {key}: {text}\n")
    overridden = resolve({}, [f"MARL.td3.{key}={text}"])
    assert getattr(filed.MARL.td3, key) == getattr(overridden.MARL.td3, key) == value


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16-le"),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        CLEAN + "env:\ntraining:\n",
        "MARL: {algorithm: TD3, td3: {<<: &shared {gamma: 0.9, batch_size: 8}, batch_size: 32}}",
        "td3: {gamma: 0.9, batch_size: 32}",
        ("\ufeff" + CLEAN).encode("utf-16-be"),
        CLEAN + "description:\n# a\N{NO-BREAK SPACE}note // on ```\n",
        CLEAN + "  algorithm: \u201ctd3\u201d\n",
        "MARL.td3.gamma: 0.9\nMARL:\n  td3.batch_size: 32\n",
        "MARL:  # see [1\n  td3: {gamma:\t0.9,\n\tbatch_size: 32}\n",
        '{\n\t"MARL": {"td3": {"gamma":0.9, "batch_size":3.2e1,}}\n}',
        '{\r\n\t"MARL":\t{"td3": {\r\n\t\t"gamma": 0.9\t,\r\n\t\t"batch_size": 32\r\n\t}}\r\n}',
    ],
)
def test_a_file_as_people_save_it_reads_like_the_clean_one(tmp_path, content):
    assert from_file(tmp_path, content) == from_file(tmp_path, CLEAN)


@pytest.mark.parametrize(
    ("content", "text"),
    [
        ('description: see "a" // b', 'see "a" // b'),
        ('{"description": "a\tb\N{NO-BREAK SPACE}c // d"}', "a\tb\N{NO-BREAK SPACE}c // d"),
        ("description: |-\n  ```\n  // a\n  ```\n", "```\n// a\n```"),
        ("{description: https://example.org/a}", "https://example.org/a"),
        ("description: //server/share", "//server/share"),
    ],
)
def test_text_that_only_looks_like_a_slip_is_kept_as_written(tmp_path, content, text):
    assert from_file(tmp_path, content).description == text


def test_a_name_that_looks_like_a_number_stays_text(tmp_path):
    assert from_file(tmp_path, "name: 695e0514").name == "695e0514"


@pytest.mark.parametrize(
    "override", ["training=false", "MARL.training=no", "MARL.training.training_mode=False"]
)
def test_each_way_to_turn_training_off_keeps_the_training_keys(override):
    config = resolve("td3_simple_v4", [override])
    assert not config.trains
    assert config.training == resolve("td3_simple_v4").training


@pytest.mark.parametrize(("typed", "name"), [("SAC", "sac"), ("Q-Learning", "q_learning")])
def test_one_word_swaps_the_algorithm_of_a_preset(typed, name):
    assert resolve("td3_simple_v4", [f"MARL.algorithm={typed}"]).MARL.algorithm == name


def test_setting_an_env_key_takes_it_out_of_the_mix(tmp_path):
    mixed = {"rate_vph", "lane_choice", "vary_vehicles"}
    assert set(resolve("mappo").training.mix) == mixed
    assert set(resolve("mappo", ["env.rate_vph=500"]).training.mix) == mixed - {"rate_vph"}
    derived = from_file(tmp_path, "_base_: mappo\nenv: {lane_choice: any}")
    assert (derived.name, set(derived.training.mix)) == ("mine", mixed - {"lane_choice"})
    assert resolve("mappo", ["training.mix={}"]).training.mix == {}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "    gamma: 0.8\n", r":5: MARL.td3.gamma is already set at .*mine.yaml:3"),
        ("env:\n\trate_vph: 1\n", ":2: a tab"),
        ("env:  # see [1\n\trate_vph: 1\n", ":2: a tab"),
        (CLEAN + "    tau: 0,001\n", ":5: MARL.td3.tau must be a number"),
        (CLEAN + "    batchsize: 1\n", ":5: MARL.td3.batchsize .* Did you mean 'batch_size'"),
        (CLEAN.replace("0.9", "1.5"), ":3: MARL.td3.gamma must be at least 0 and at most 1"),
        (CLEAN + "    tau: nan\n", ":5: MARL.td3.tau must be a finite number"),
        (CLEAN + "  state_dim: 9\n", ":5: MARL.state_dim is 9, but the features are 8 wide"),
        (CLEAN + "  action_dim: 2\n", ":5: MARL.action_dim is 2, but this world takes 1"),
        (CLEAN + "    features: [sped]\n", ":5: .* Did you mean 'speed'"),
        (CLEAN + "    memory_size: 1e12\n", ":5: .* at most 10,000,000"),
        (CLEAN + "    memory_size: 100.000\n", ":5: .* could mark thousands or decimals"),
        (CLEAN + "    hidden_dims: [1,024, 64]\n", ":5: a comma parts a list's items"),
        (CLEAN + "MARL.td3.gamma: 0.8\n", ":5: MARL.td3.gamma is already set at .*:3"),
        (CLEAN + "---\nname: other\n", ":5: a second document"),
        (CLEAN + "name: \x07\n", ":5: the character 0x0007 is not allowed"),
        (f"```yaml\n{CLEAN}```\n", ":1: a Markdown code fence"),
        (f"{CLEAN}```\n", ":5: a Markdown code fence"),
        (CLEAN.replace(" ", "\N{NO-BREAK SPACE}") + "description:\n", ":2: a no-break space"),
        (CLEAN + "description: mine\N{NO-BREAK SPACE}# a note\n", ":5: a no-break space"),
        (CLEAN + "description: |\N{NO-BREAK SPACE}\n  mine\n", ":5: a no-break space"),
        ('// mine\n{\n\t"MARL": {"td3": {"gamma":0.9}}\n}', ":1: a // comment"),
        ('{\n\t"name": "a",\n\t// "description": "b"\n}', ":3: a // comment"),
        ('{"env": {"kwargs": {\n"size": 1 // or 2\n}}}', ":2: a // comment"),
        ("description: mine\n  // a note\n", ":2: a // comment"),
        ((CLEAN + "description: caf\u00e9\n").encode("latin-1"), ":5: not UTF-8 or UTF-16 text"),
        ('{"name": "a" // or b\n, "description": "c"}', ":1: a // comment"),
        ("# a\N{NO-BREAK SPACE}note\nname: [a", ":2: invalid YAML"),
        ((CLEAN + "name: \x07\n").encode("utf-16"), ":5: the character 0x0007 is not allowed"),
        pytest.param("#" * 1_000_001, ": larger than the limit of 1,000,000 bytes", id="large"),
        ("rate_vph: 400", ":1: .* Did you mean 'env.rate_vph'"),
        ("env: {rate_vph: 0}", ":1: env.rate_vph is 0"),
        ("training:\n  mix: {rate_vph: [-1]}", ":2: training.mix.rate_vph must be at least 0"),
        ("name: ../up", ":1: name must be a folder name"),
        ("_base_: mine.yaml", ":1: _base_ goes round in a circle"),
        ("name: !!python/name:os.getcwd ''", ":1: the tag .* is not supported"),
        ("a: &a [*a]", ":1: nested over"),
        ("", ": not a config; it is empty"),
        (
            "a0: &a0 [0]\n"
            + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12)),
            r":\d+: expands to over the limit of 100,000 values",
        ),
    ],
)
def test_an_error_names_the_file_the_line_and_the_cause(tmp_path, content, message):
    with pytest.raises(ConfigError, match=rf"mine\.yaml{message}"):
        from_file(tmp_path, content)


keys = st.sampled_from([".".join(path) for path in key_paths(Config)])
texts = st.text("01e.-,:[]{}&*!'\" ax~", max_size=8)


@given(st.lists(st.tuples(keys, texts), min_size=1, max_size=2))
def test_any_override_loads_or_gets_a_one_line_error(overrides):
    try:
        outcome = resolve("td3_simple_v4", [f"{key}={text}" for key, text in overrides])
    except ConfigError as error:
        outcome = str(error)
    assert isinstance(outcome, Config) or "\n" not in outcome

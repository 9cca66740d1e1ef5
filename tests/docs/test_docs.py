import re
from pathlib import Path

import pytest
from pydantic import BaseModel

from docs.write_reference import METRIC_MEANINGS, PAGE, reference
from opencda_marl.support.settings import Section
from opencda_marl.worlds.traffic.observation.context_table import CONTEXT_FEATURES
from opencda_marl.worlds.traffic.observation.feature_table import FEATURES
from opencda_marl.worlds.wargames.battle.config import ECHELONS
from opencda_marl.worlds.wargames.battle.spec import battle_spec
from opencda_marl.worlds.wargames.campaign.config import CampaignConfig
from opencda_marl.worlds.wargames.campaign.spec import campaign_spec

ROOT = Path(__file__).parents[2]


def is_a_sentence(text):
    return bool(
        text
        and text[0].isupper()
        and text.endswith(".")
        and len(text.split()) >= 5
        and not re.match(r"Or\b", text)
    )


def sections(base=Section):
    """The package's own, without those that tests and plugins define."""
    for section in base.__subclasses__():
        if section.__module__.startswith("opencda_marl."):
            yield section
            yield from sections(section)


def config_keys():
    """A key that holds a subsection is described by that subsection's own keys."""
    return [
        (section, key, field.description)
        for section in sections()
        for key, field in section.model_fields.items()
        if not isinstance(field.default, BaseModel)
    ]


@pytest.mark.parametrize(
    "text",
    [
        None,
        "Its floor.",
        "the width of the battlefield in metres.",
        "The width of the battlefield in metres",
        "Or `gru`, which has fewer weights.",
    ],
)
def test_a_fragment_is_not_a_sentence(text):
    assert not is_a_sentence(text)


def test_every_config_key_is_described_in_a_sentence():
    keys = config_keys()
    assert {"encoder", "middle_peak", "temporal_ratio", "kwargs"} <= {key for _, key, _ in keys}
    assert [f"{s.__name__}.{key}" for s, key, text in keys if not is_a_sentence(text)] == []


def test_every_feature_and_metric_is_described_in_a_sentence():
    battles = (
        ECHELONS["battalion"](under_orders=True),
        ECHELONS["brigade"](under_orders=True, subordinates="stages"),
        ECHELONS["division"](),
    )
    tables = (FEATURES, CONTEXT_FEATURES, *(battle_spec(env).features for env in battles))
    campaigns = map(
        campaign_spec, (CampaignConfig(under_orders=True), CampaignConfig(echelon="brigade"))
    )
    tables += tuple(table for each in campaigns for table in (each.features, each.context_features))
    texts = [feature.description for table in tables for feature in table.values()]
    assert [text for text in (*texts, *METRIC_MEANINGS.values()) if not is_a_sentence(text)] == []


def test_the_reference_matches_the_code():
    assert PAGE.read_text(encoding="utf-8") == reference(), "run python docs/write_reference.py"


def leads_somewhere(page, target):
    name, _, anchor = target.partition("#")
    file = page.parent / name if name else page
    if not (anchor and file.exists()):
        return file.exists()
    headings = re.findall(r"^#+ (.*)", file.read_text(encoding="utf-8").lower(), re.MULTILINE)
    return anchor in {re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings}


def test_links_lead_to_files_and_their_headings():
    links = [
        (page, target)
        for page in (*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("benchmarks/*.md"))
        for target in re.findall(r"\]\((?!http)([^)]+)\)", page.read_text(encoding="utf-8"))
    ]
    assert len(links) > 100
    assert [link for link in links if not leads_somewhere(*link)] == []

"""Every table of the docs, in the order of measuring. Tables that share runs stand together."""

from benchmarks.learning import kills, outside, tools
from benchmarks.speed import costs, peers, training
from benchmarks.traffic import intersection, mixed_traffic, people, shield, study, transfer
from benchmarks.wargames import battle, campaign, league

_TABLES = (
    *(kills.kills, shield.shield_collisions, shield.shield_cost),
    *(peers.simulators, peers.equal_work, peers.race, outside.reference_tasks),
    *(costs.startup, costs.larger_training, costs.more_traffic, costs.sweep_gain, costs.long_run),
    *(people.people_and_manual, people.people_crashes, study.roundabout_people),
    *(intersection.headline, intersection.drivers, intersection.learners),
    *(mixed_traffic.measures, mixed_traffic.people_speed, study.study_cost),
    *(mixed_traffic.mixed_cost, mixed_traffic.shares, mixed_traffic.messages),
    *(intersection.guided_learners, intersection.baselines),
    *(transfer.transfer, transfer.plants, transfer.carla_tick),
    *(intersection.ladder, study.roundabout_policies, training.training_speed, peers.junction_race),
    *(battle.echelons, battle.battle_rules, battle.battle_speed),
    *(league.chains, league.brigade_orders, league.division_orders),
    *(campaign.campaign_cost, campaign.campaign_duels, campaign.campaign_large),
    *(campaign.campaign_orders, campaign.campaign_levels, campaign.campaign_obedience),
    *(campaign.campaign_fairness, campaign.campaign_speed),
    *(outside.foraging, outside.tag, outside.centralised_critic, outside.processes),
    *(tools.tuning, tools.onnx),
)
TABLES = {table.__name__: table for table in _TABLES}

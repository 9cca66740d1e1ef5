"""Where each released name is now. Paths are relative to `opencda_marl`."""

# A module that has moved, by its released path.
MODULES = {
    "cli.formats": "contracts.formats",
    "cli.naming": "run.naming",
    "core.files": "support.files",
    "core.formats": "contracts.formats",
    "core.marl.algorithms.actor_critic": "released.learners",
    "core.marl.dense": "core.marl.networks.dense",
    "core.marl.distributions": "core.marl.networks.distributions",
    "core.marl.optimiser": "core.marl.networks.optimiser",
    "core.n_step": "core.marl.buffers.n_step",
    "core.observer": "contracts.observer",
    "core.plugins": "support.plugins",
    "core.progress": "contracts.progress",
    "core.run_paths": "support.run_paths",
    "core.running_moments": "core.marl.networks.running_moments",
    "core.seeding": "contracts.seeding",
    "core.settings": "contracts.settings",
    "core.spec": "contracts.spec",
    "core.transitions": "contracts.transitions",
    "core.views": "contracts.views",
    "core.world": "contracts.world",
    "envs.battle.behaviours": "envs.battle.engine.behaviours",
    "envs.battle.briefing": "envs.battle.observation.ranked_surroundings",
    "envs.battle.chain": "envs.battle.command.chain",
    "envs.battle.chance": "envs.battle.engine.chance",
    "envs.battle.deployment": "envs.battle.engine.deployment",
    "envs.battle.dispatcher": "envs.battle.engine.dispatcher",
    "envs.battle.geometry": "envs.battle.engine.geometry",
    "envs.battle.layouts": "envs.battle.observation.layouts",
    "envs.battle.league": "envs.battle.opponents.league",
    "envs.battle.missions": "envs.battle.engine.missions",
    "envs.battle.options": "envs.battle.command.options",
    "envs.battle.orders": "envs.battle.command.orders",
    "envs.battle.outlook": "envs.battle.observation.echelons",
    "envs.battle.picture": "envs.battle.replay.picture",
    "envs.battle.ranking": "envs.battle.observation.ranking",
    "envs.battle.records": "envs.battle.engine.records",
    "envs.battle.rules": "envs.battle.engine.rules",
    "envs.battle.situation": "envs.battle.observation.situation",
    "envs.battle.surroundings": "envs.battle.observation.surroundings",
    "envs.battle.views": "envs.battle.observation.views",
    "envs.kernel": "support.kernels",
    "envs.traffic.boxes": "envs.traffic.vehicles.boxes",
    "envs.traffic.cars": "envs.traffic.vehicles.cars",
    "envs.traffic.conflicts": "envs.traffic.observation.conflicts",
    "envs.traffic.encounters": "envs.traffic.observation.encounters",
    "envs.traffic.features": "envs.traffic.observation.features",
    "envs.traffic.gaps": "envs.traffic.observation.gaps",
    "envs.traffic.junction": "envs.traffic.road.junction",
    "envs.traffic.motion": "envs.traffic.vehicles.motion",
    "envs.traffic.neighbours": "envs.traffic.observation.neighbours",
    "envs.traffic.opendrive": "envs.traffic.road.opendrive",
    "envs.traffic.opendrive.centre_lines": "envs.traffic.road.opendrive.centre_lines",
    "envs.traffic.opendrive.document": "envs.traffic.road.opendrive.document",
    "envs.traffic.opendrive.export": "envs.traffic.road.opendrive.export",
    "envs.traffic.opendrive.reading": "envs.traffic.road.opendrive.reading",
    "envs.traffic.precedence": "envs.traffic.safety.precedence",
    "envs.traffic.recordings": "envs.traffic.demand.recordings",
    "envs.traffic.road_state": "envs.traffic.observation.road_state",
    "envs.traffic.roster": "envs.traffic.vehicles.active",
    "envs.traffic.routes": "envs.traffic.road.routes",
    "envs.traffic.scene": "envs.traffic.observation.scene",
    "envs.traffic.shield": "envs.traffic.safety.shield",
    "envs.traffic.simulators.carla.survey": "released.carla_survey",
    "envs.traffic.vehicle_data": "envs.traffic.observation.vehicle_data",
    "envs.traffic.xml_files": "envs.traffic.road.xml_files",
    "envs.traffic.zones": "envs.traffic.road.zones",
    "evaluation.conduct": "envs.battle.command.order_statistics",
    "evaluation.replay.battle": "envs.battle.replay.recording",
    "evaluation.replay.recording": "contracts.recording",
    "evaluation.replay.traffic": "envs.traffic.replay.recording",
    "run.cluster": "run.sweep.cluster",
    "run.contracts": "run.checking",
    "run.mirror": "run.sweep.sync",
    "run.sweeping": "run.sweep.jobs",
    "run.workers": "run.sweep.local",
}

# Names that have left a module, by today's path of that module and then by their new home.
# `old>new` was also renamed.
NAMES: dict[str, dict[str, str]] = {
    "cli.display": {"run.reporting": "PACE_REPORTS PLAIN_LINE_EVERY_S"},
    "cli.summary": {"envs.battle.kind": "ECHELON_ABOVE", "released.worlds": "FIRST_PRESETS"},
    "config.limits": {
        "envs.battle.kind": "MAX_OBSERVED_AT_ONCE",
        "envs.traffic.kind": "MAX_AGENTS_AT_ONCE>MAX_CARS_AT_ONCE",
    },
    "config.schema": {"contracts.sections": "StageConfig"},
    "contracts.formats": {"released.formats": "HEADLINE METRICS figure headline"},
    "contracts.views": {"contracts.sourced": "SourcedRow"},
    "core.marl.frozen": {
        "core.marl.frozen.opponents": "BattalionPolicy BrigadePolicy PPOPolicy "
        "is_ppo_archive read_foreign_mappo read_foreign_ppo",
        "core.marl.tensor_file": "load_tensors",
        "envs.battle.config": "BattleConfig DivisionConfig",
        "envs.battle.spec": "OBSERVATION_IN_FRAME",
        "errors": "CheckpointError",
        "support.files": "located",
    },
    "envs": {
        "contracts.views": "RecordsView",
        "envs.adapters.config": "ExternalConfig",
        "envs.battle.config": "BattalionConfig BattleConfig BrigadeConfig DivisionConfig ECHELONS",
        "envs.battle.constants": "COMMAND_NAMES OPTION_NAMES",
        "envs.battle.kind": "BATTLE_DRIVERS",
        "envs.battle.spec": "battle_spec observation_low",
        "envs.traffic.config": "IntersectionConfig",
        "envs.traffic.kind": "TRAFFIC_DRIVERS",
        "envs.traffic.spec": "intersection_spec",
        "released.worlds": "as_record view_of_records",
    },
    "envs.traffic.spec": {
        "envs.traffic.feature_table": "DEFAULT_FEATURES FEATURES_OF_VEHICLE_DATA STATE_DIRECTIONS "
        "STATE_STRETCH_EDGES_M",
        "released.worlds": "scalar",
    },
    "envs.adapters.encoding": {"envs.adapters.env_spaces": "MAX_JOINED_STATE_SIZE"},
    "envs.adapters.external_world": {
        "envs.adapters.env_copy": "Life",
        "released.external_world": "Copy Outcome Sight",
    },
    "envs.battle.command.order_statistics": {
        "envs.battle.command.order_statistics": "Conduct>OrderStatistics"
    },
    "envs.battle.config": {"contracts.sections": "SelfPlayConfig"},
    "envs.battle.constants": {"envs.battle.constants": "MIRRORED_ORDERS>REFLECTED_ORDERS"},
    "envs.battle.engine.chance": {"envs.chance": "subkey uniform"},
    "envs.battle.engine.missions": {"envs.battle.engine.missions": "briefed>order_features"},
    "envs.battle.observation.ranked_surroundings": {
        "envs.battle.observation.ranked_surroundings": "Briefing>RankedSurroundings"
    },
    "envs.battle.opponents": {
        "envs.battle.opponents.red": "FrozenBattalions FrozenBrigades ScriptedRed"
    },
    "envs.battle.worlds": {"envs.battle.building": "battle_world"},
    "envs.traffic.config": {"contracts.sections": "NearbyConfig"},
    "envs.traffic.constants": {"contracts.sections": "NEARBY_RADIUS_M NEARBY_VEHICLES"},
    "envs.traffic.demand": {
        "envs.traffic.demand.arrivals": "PEAK_SHARE PEAK_SIGMA_PER_WIDTH draw_arrivals "
        "mean_cars require_lanes_for_flows routes_of_flow "
        "usable_routes vary_vehicles"
    },
    "envs.traffic.demand.recordings": {
        "envs.traffic.demand.recording_file": "MAX_BYTES MAX_EVENTS"
    },
    "envs.traffic.drivers.stop_lines": {
        "envs.traffic.road.approaches": "APPROACH_ENDS_M LINE_GAP_M"
    },
    "envs.traffic.drivers.traffic_light": {"envs.traffic.road.signal": "QUEUE_MPS"},
    "envs.traffic.maps": {"envs.traffic.road.road_map": "FREE_START_M"},
    "envs.traffic.road.opendrive.centre_lines": {
        "envs.traffic.road.opendrive.smoothing": "SMOOTHING_M"
    },
    "envs.traffic.road.opendrive.document": {
        "envs.traffic.road.opendrive.for_carla": "FAR_M GEO_REFERENCE"
    },
    "envs.traffic.road.opendrive.export": {"released.worlds": "ARM_LENGTH_M"},
    "envs.traffic.road.opendrive.reading": {"released.carla_survey": "PATIENCE_S SURVEY"},
    "envs.traffic.safety.precedence": {"envs.traffic.road.zones": "UNLIMITED find_limits"},
    "envs.traffic.simulators.carla.controls": {
        "envs.traffic.simulators.carla.calibration": "COASTING_MPS2 FULL_BRAKE_MPS2 "
        "FULL_LOCK_RAD FULL_THROTTLE_MPS2"
    },
    "envs.traffic.simulators.starts": {
        "released.fleet_scans": "roll_call start_due_cars start_in_each_world"
    },
    "envs.traffic.vehicles.active": {
        "envs.traffic.vehicles.active": "Roster>ActiveCars",
        "released.fleet_scans": "take_roster",
    },
    "envs.traffic.vehicles.cars": {"envs.records": "get put"},
    "envs.traffic.vehicles.motion": {"envs.traffic.road.free_flow": "free_flow free_flow_seconds"},
    "evaluation.charts": {"evaluation.drawing": "COLOURS MARKERS STYLE"},
    "evaluation.comparison": {"released.formats": "interval label"},
    "evaluation.replay": {
        "contracts.world": "View",
        "envs.battle.replay.recording": "BattleRecording",
        "envs.battle.worlds": "BattleWorld",
        "envs.traffic.replay.recording": "TrafficRecording",
        "envs.traffic.world": "IntersectionWorld",
        "released.worlds": "record",
    },
    "evaluation.statistics": {"evaluation.statistics": "CARS_IN_A_CRASH>AGENTS_IN_AN_EVENT"},
    "run.comparing": {
        "envs.traffic.kind": "DEMANDS_VPH EPISODES_FOR_EACH_DEMAND",
        "run.histories": "CURVE_POINTS",
        "run.report_files": "CSV_FORMAT_VERSION write_report",
        "run.sweep.sweeping": "comparison_of_sweep",
    },
    "run.resuming": {"run.resuming": "with_cues_of_first_weights>inheriting_first_weights"},
    "run.sweep.jobs": {"released.worlds": "uses_carla"},
    "run.sweep.local": {"run.sweep.worker": "DONE FAILED THREAD_LIMITS"},
    "run.testing": {
        "contracts.kind": "MAX_EVALUATION_WORLDS",
        "envs.battle.kind": "MAX_BATTALIONS MAX_BATTLES",
    },
}

# Renamed methods and attributes, by today's path of their class.
MEMBERS: dict[str, str] = {
    "contracts.sourced.SourcedRow": "cues>feature_set",
    "core.marl.algorithms.neural.NeuralAlgorithm": "descend_along>gradient_step_along",
}

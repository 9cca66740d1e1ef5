description: MAPPO for whole street networks, trained on generated ones. It sees routes, and has no planner.

env:
  name: intersection
  map: streets
  num_worlds: 96
  cues: map
  vehicle: {top_speed_kmh: 130}
  max_steps: 4800
  stagger_starts: true
  decision_ticks: 10
  stuck_after_s: 20
  rehearsal_share: 0.3
  reward:
    arrival: 0
    collision: -100
    stuck: -90
    first_failure_share: 0.15
    delay: -0.4
    junction_delay: -2.2
    blocking: -1
    standing: -2
    hard_braking: -2
    closeness: -60
    report_shaping: false

MARL:
  algorithm: mappo
  training: true  # false evaluates the best checkpoint
  mappo:
    features: [road_speed, speed_to_spare, acceleration, route_position, standing_time, open_road]
    context_features: [
      ahead, right, heading_cos, heading_sin, gap, seniority, distance_lead,
      own_speed, own_road_speed, own_acceleration, own_standing_time, own_open_road, own_zone_limit,
      own_distance, own_distance_near, own_distance_far, own_exit,
      own_stop_margin, own_gentle_margin, own_clearance, own_clearance_near,
      other_speed, other_road_speed, other_acceleration, other_standing_time, other_open_road, other_zone_limit,
      other_distance, other_distance_near, other_distance_far, other_exit,
      other_stop_margin, other_gentle_margin, other_clearance, other_clearance_near,
    ]
    use_centralized_critic: false
    encoder: max_pool
    max_neighbours: 12
    lstm_hidden: 96
    hidden_dims: [96, 96]
    share_trunk: true
    critic_hidden_dims: [32]
    # The first change keeps a car's emergency braking on for the whole of a decision.
    speed_changes_mps: [-7, -2.4, -0.9, 0, 0.8, 2.2]
    gamma: 0.997
    n_steps: 32768
    ppo_epochs: 2
    update_share: 0.2
    gae_lambda: 0.95
    batch_size: 2048
    optimiser: muon
    learning_rate_actor: 0.006
    value_loss_coef: 1
    entropy_coef: 0.02

training:
  total_timesteps: 100000000
  eval_freq: 10000000
  checkpoint_freq: 10000000
  mix:
    rate_vph: [200, 250, 350, 450]

evaluation:
  validation_episodes: 12
  validate_on_mix: true
  prefer_later: 0.01

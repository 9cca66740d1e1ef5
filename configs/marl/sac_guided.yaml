description: SAC that a planner tells who has the right of way.

env:
  name: intersection
  num_worlds: 32
  rate_vph: 300
  lane_choice: dedicated
  cues: right_of_way
  stagger_starts: true
  decision_ticks: 10
  reward: {junction_delay: -0.8, standing: -0.5, closeness: -3, report_shaping: false}

MARL:
  algorithm: sac
  training: true  # false evaluates the best checkpoint
  sac:
    lstm_hidden: 64
    hidden_dims: [128, 128]
    features: [speed, acceleration, route_position, speed_limit, dist_to_front_vehicle,
      yield_distance, yield_stop_margin, yield_margin, lead_margin]
    speed_changes_mps: [-3, 2]

training:
  total_timesteps: 1200000
  eval_freq: 120000
  checkpoint_freq: 300000
  mix:
    rate_vph: [300, 400]
    lane_choice: [dedicated, any]
    vary_vehicles: [true]

evaluation:
  validation_episodes: 32

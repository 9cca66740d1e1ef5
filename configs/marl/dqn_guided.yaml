description: Double DQN that a planner tells who has the right of way.

env:
  name: intersection
  num_worlds: 64
  rate_vph: 300
  lane_choice: dedicated
  cues: right_of_way
  stagger_starts: true
  decision_ticks: 10
  reward: {junction_delay: -0.8, standing: -0.5, closeness: -3, report_shaping: false}

MARL:
  algorithm: dqn
  training: true  # false evaluates the best checkpoint
  dqn:
    hidden_dims: [64, 32]
    target_update_freq: 100
    features: [speed, acceleration, route_position, speed_limit, dist_to_front_vehicle,
      yield_distance, yield_stop_margin, yield_margin, lead_margin]
    speed_changes_mps: [-4, -2.2, 0, 2.2]

training:
  total_timesteps: 1500000
  eval_freq: 150000
  checkpoint_freq: 500000
  mix:
    rate_vph: [300, 400]
    lane_choice: [dedicated, any]
    vary_vehicles: [true]

evaluation:
  validation_episodes: 32

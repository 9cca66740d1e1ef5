description: Double DQN that a planner tells who has the right of way.

env:
  name: intersection
  num_worlds: 64
  rate_vph: 300
  lane_choice: dedicated
  cues: right_of_way
  reward: {report_shaping: false}

MARL:
  algorithm: dqn
  training: true  # false evaluates the best checkpoint
  dqn:
    hidden_dims: [64, 32]
    target_update_freq: 100
    speed_actions_mps: [0, 5, 8, 12, 15, 18]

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

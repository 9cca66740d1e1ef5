description: A Q-table over speed and the conflicts that a planner finds most urgent.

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
  algorithm: q_learning
  training: true  # false evaluates the best checkpoint
  q_learning:
    speed_changes_mps: [-4, -2.2, 0, 2.2]
    n_step: 2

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

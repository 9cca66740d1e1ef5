description: MAPPO that a planner tells when its gap opens.

env:
  name: intersection
  num_worlds: 64
  rate_vph: 300
  lane_choice: dedicated
  cues: gaps
  reward: {report_shaping: false}

MARL:
  algorithm: mappo
  training: true  # false evaluates the best checkpoint
  mappo:
    use_centralized_critic: true
    n_steps: 8192

training:
  total_timesteps: 1000000
  eval_freq: 100000
  checkpoint_freq: 250000
  mix:
    rate_vph: [300, 400, 500]
    lane_choice: [dedicated, any]
    vary_vehicles: [true]

evaluation:
  validation_episodes: 32

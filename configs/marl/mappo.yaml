description: PPO with a shared actor and a centralised critic.

env:
  name: intersection
  num_worlds: 64
  rate_vph: 300
  lane_choice: dedicated

MARL:
  algorithm: mappo
  training: true  # false evaluates the best checkpoint
  mappo:
    use_centralized_critic: true

training:
  total_timesteps: 1500000
  eval_freq: 300000
  checkpoint_freq: 300000
  mix:
    rate_vph: [300, 400]
    lane_choice: [dedicated, any]
    vary_vehicles: [true]

evaluation:
  validation_episodes: 32

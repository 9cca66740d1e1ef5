description: MAPPO on MPE's three agents covering three landmarks (needs the mpe extra).

env:
  name: pettingzoo:mpe2.simple_spread_v4
  num_worlds: 32

MARL:
  algorithm: mappo
  training: true  # false evaluates the best checkpoint
  mappo:
    gamma: 0.95
    gae_lambda: 0.8
    n_steps: 4800
    ppo_epochs: 5
    batch_size: 1200
    entropy_coef: 0.01

training:
  total_timesteps: 600000
  eval_freq: 200000

evaluation:
  validation_episodes: 100
  episodes: 500

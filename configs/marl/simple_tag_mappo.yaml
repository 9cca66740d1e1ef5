description: MAPPO on MPE's three hunters and one prey, with a policy for each side (needs the mpe extra).

env:
  name: pettingzoo:mpe/simple_tag-v4
  num_worlds: 32

MARL:
  algorithm: mappo
  training: true  # false evaluates the best checkpoint
  mappo:
    gamma: 0.95
    gae_lambda: 0.8
    n_steps: 4800
    ppo_epochs: 5
    batch_size: 600
    entropy_coef: 0.01

training:
  total_timesteps: 2000000
  eval_freq: 400000

evaluation:
  validation_episodes: 100
  episodes: 500

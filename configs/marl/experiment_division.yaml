_base_: experiment_brigade
description: A division commander that gives a command to each of two brigades.

env:
  name: division
  num_worlds: 128
  n_brigades: 2
  n_blue_per_brigade: 2
  temporal_ratio: 30
  red: stationary

MARL:
  training: true  # false evaluates the best checkpoint

training:
  total_timesteps: 1000000
  eval_freq: 20000
  checkpoint_freq: 100000

_base_: mappo
description: One MAPPO policy for passengers in a hurry and for those who want a calm, thrifty ride.

env:
  reward:
    delay: [-2.5, -0.3]  # each car draws its weight; env.preference.delay sets it in a test
    fuel: -0.2
    discomfort: -1

MARL:
  training: true  # false evaluates the best checkpoint

training:
  total_timesteps: 18000000
  eval_freq: 1800000
  checkpoint_freq: 3600000

_base_: td3_simple_v4
description: TD3 with the [1024, 1024, 512, 256] actor. It has no planner.

MARL:
  training: true  # false evaluates the best checkpoint
  td3:
    hidden_dims: [1024, 1024, 512, 256]
    actor_gain: 2  # so wide an actor moves fast enough with less help

training:
  total_timesteps: 3200000
  eval_freq: 320000
  checkpoint_freq: 800000

evaluation:
  validation_episodes: 20

_base_: td3_simple_v4
description: TD3 with the [1024, 1024, 512, 256] actor.

MARL:
  training: true  # false evaluates the best checkpoint
  td3:
    hidden_dims: [1024, 1024, 512, 256]
    critic_hidden_dims: [512, 256]

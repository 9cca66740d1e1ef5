_base_: td3_guided
description: The large TD3 that a planner tells when its gap opens.

MARL:
  training: true  # false evaluates the best checkpoint
  td3:
    hidden_dims: [1024, 1024, 512, 256]
    critic_hidden_dims: [512, 256]

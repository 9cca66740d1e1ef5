description: MAPPO on level-based foraging, two players and two foods (needs the foraging extra).

env:
  name: gymnasium:lbforaging:Foraging-8x8-2p-2f-v3
  num_worlds: 64

MARL:
  algorithm: mappo
  training: true  # false evaluates the best checkpoint
  mappo:
    hidden_dims: [128, 128]
    gamma: 0.8  # or waiting costs too little, and two players block each other for good
    gae_lambda: 0.8
    n_steps: 4096
    ppo_epochs: 4
    batch_size: 512
    optimiser: muon
    learning_rate_actor: 0.003
    learning_rate_critic: 0.003

training:
  total_timesteps: 1800000
  eval_freq: 300000

evaluation:
  validation_episodes: 200
  episodes: 1000

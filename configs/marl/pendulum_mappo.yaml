description: PPO on Gymnasium's pendulum.

env:
  name: gymnasium:Pendulum-v1
  num_worlds: 8

MARL:
  algorithm: mappo
  training: true  # false evaluates the best checkpoint
  mappo:
    gamma: 0.95
    gae_lambda: 0.9
    n_steps: 2048
    ppo_epochs: 10
    batch_size: 256
    init_std: 0.7

training:
  total_timesteps: 100000
  eval_freq: 10000

evaluation:
  validation_episodes: 20

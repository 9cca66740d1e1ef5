description: SAC on Gymnasium's pendulum.

env:
  name: gymnasium:Pendulum-v1
  num_worlds: 4

MARL:
  algorithm: sac
  training: true  # false evaluates the best checkpoint
  sac:
    hidden_dims: [64, 64]
    gamma: 0.98
    normalize_rewards: true
    warmup_steps: 4000
    train_freq: 2
    batch_size: 128
    recency_ratio: 0
    learning_rate_actor: 0.002
    learning_rate_critic: 0.002
    tau: 0.02
    init_alpha: 0.1

training:
  total_timesteps: 20000
  eval_freq: 4000

evaluation:
  validation_episodes: 20

description: DQN on Gymnasium's cart and pole.

env:
  name: gymnasium:CartPole-v1
  num_worlds: 4

MARL:
  algorithm: dqn
  training: true  # false evaluates the best checkpoint
  dqn:
    hidden_dims: [256, 256]
    gamma: 0.98
    normalize_rewards: true
    train_freq: 6
    batch_size: 128
    recency_ratio: 0
    n_step: 5
    learning_rate: 0.002
    target_update_freq: 25
    epsilon: 1.0
    epsilon_decay: 0.99
    epsilon_min: 0.15

training:
  total_timesteps: 50000
  eval_freq: 2500

evaluation:
  validation_episodes: 20

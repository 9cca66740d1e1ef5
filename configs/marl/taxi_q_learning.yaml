description: Q-learning on Gymnasium's taxi.

env:
  name: gymnasium:Taxi-v4
  action_masks: false  # the task as it is usually posed
  num_worlds: 32

MARL:
  algorithm: q_learning
  training: true  # false evaluates the best checkpoint
  q_learning:
    learning_rate: 0.3
    epsilon: 1.0
    epsilon_decay: 0.9995
    epsilon_min: 0.1

training:
  total_timesteps: 1000000
  eval_freq: 250000

evaluation:
  validation_episodes: 1000
  episodes: 1000

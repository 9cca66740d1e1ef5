description: A brigade commander that picks an option for each of two battalions.

env:
  name: brigade
  num_worlds: 128
  n_blue: 2
  n_red: 2
  temporal_ratio: 30
  red: stationary

MARL:
  algorithm: mappo
  training: true  # false evaluates the best checkpoint
  mappo:
    n_steps: 512
    ppo_epochs: 10
    batch_size: 64
    learning_rate_actor: 0.0003
    learning_rate_critic: 0.0003
    gamma: 0.999  # for each tick
    gae_lambda: 0.5
    clip_param: 0.2
    entropy_coef: 0.005
    max_grad_norm: 0.5

training:
  total_timesteps: 500000
  eval_freq: 10000
  checkpoint_freq: 50000
  convergence: {window: 100, min_success_rate: 0.97, reward_cv: 0.5}

evaluation:
  episodes: 1000
  validation_episodes: 500

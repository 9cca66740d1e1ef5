description: MAPPO for two battalions that move, turn and fire.

env:
  name: battalion
  num_worlds: 128
  n_blue: 2
  n_red: 2
  decision_ticks: 5
  red: stationary

MARL:
  algorithm: mappo
  training: true  # false evaluates the best checkpoint
  mappo:
    n_steps: 8192
    ppo_epochs: 4
    batch_size: 1024
    gamma: 0.998  # for each tick
    gae_lambda: 0.95
  # For MARL.algorithm=td3 or sac.
  td3: &off_policy
    hidden_dims: [128, 128]
    gamma: 0.995
    normalize_rewards: true
    warmup_steps: 10000
  sac: *off_policy

training:
  total_timesteps: 2000000
  eval_freq: 100000
  checkpoint_freq: 500000
  convergence: {window: 100, min_success_rate: 0.97, reward_cv: 0.5}

evaluation:
  episodes: 1000
  validation_episodes: 200

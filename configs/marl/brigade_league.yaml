description: A brigade over two learned battalions, trained from the bottom up with self-play.

env:
  name: brigade
  num_worlds: 1024
  n_blue: 2
  n_red: 2
  subordinates: stages
  temporal_ratio: 10
  red: veteran

MARL:
  algorithm: mappo
  training: true  # false evaluates the best checkpoint
  mappo:
    n_steps: 8192
    ppo_epochs: 2
    batch_size: 1024
    learning_rate_actor: 0.002
    learning_rate_critic: 0.002
    gamma: 0.999  # for each tick
    gae_lambda: 0.8
    entropy_coef: 0.01
    use_centralized_critic: false  # `surroundings` already shows the field

training:
  total_timesteps: 3000000
  eval_freq: 500000
  checkpoint_freq: 500000
  metrics_episodes: 1000
  mix:
    red: [stationary, line, veteran]
  self_play: {snapshots: 4, snapshot_episodes: 15000, share: 0.1}
  convergence: {window: 100, min_success_rate: 0.97, reward_cv: 0.5}

stages:
  battalion:
    budget: 0.4
    env: {decision_ticks: 5, num_worlds: 512}
    MARL:
      mappo:
        n_steps: 8192
        learning_rate_actor: 0.002
        learning_rate_critic: 0.002
        gamma: 0.96
        gae_lambda: 0.7
        use_centralized_critic: false

evaluation:
  episodes: 1000
  validation_episodes: 1000

_base_: brigade_league
description: A division over learned brigades and battalions, trained from the bottom up.

env:
  name: division
  num_worlds: 1024
  n_brigades: 2
  n_blue_per_brigade: 2
  subordinates: stages
  temporal_ratio: 20
  red: veteran

MARL:
  training: true  # false evaluates the best checkpoint
  mappo: {n_steps: 4096, batch_size: 512}

training:
  total_timesteps: 1500000
  eval_freq: 300000
  checkpoint_freq: 300000
  mix:
    red: [stationary, line, veteran]
  self_play: {snapshots: 4, snapshot_episodes: 20000, share: 0.1}

stages:
  battalion: {budget: 0.8, env: {num_worlds: 256}}
  brigade:
    budget: 1.2
    env: {temporal_ratio: 10, num_worlds: 512}
    MARL:
      mappo:
        n_steps: 8192
        ppo_epochs: 2
        learning_rate_actor: 0.002
        learning_rate_critic: 0.002
        gamma: 0.995
        gae_lambda: 0.7
        entropy_coef: 0.01
        use_centralized_critic: false

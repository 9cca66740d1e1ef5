description: A division over learned brigades and battalions, which contest five objectives in fog.

env:
  name: campaign
  num_worlds: 384
  n_blue: 8
  n_red: 8
  red: nearest
  echelon: division
  n_brigades: 4
  subordinates: stages
  contact_radius_m: 700

MARL:
  algorithm: mappo
  training: true  # false evaluates the best checkpoint
  mappo: &commander
    score_choices: true
    encoder: max_pool
    max_neighbours: 6
    lstm_hidden: 16
    hidden_dims: [64, 32]
    share_trunk: true
    critic_hidden_dims: [64]
    n_steps: 8192
    ppo_epochs: 2
    batch_size: 1024
    optimiser: muon
    learning_rate_actor: 0.004
    gamma: 0.999  # for each tick
    gae_lambda: 0.7
    entropy_coef: 0.01

training:
  total_timesteps: 1600000
  eval_freq: 400000
  checkpoint_freq: 200000
  metrics_episodes: 1000
  mix:
    red: [nearest, mass, nearest_orders, mass_orders]
  self_play: {snapshots: 4, snapshot_episodes: 3000, share: 0.6}

stages:
  battalion:
    budget: 15
    env:
      num_worlds: 512
      max_steps: 400  # most fights are over by then
      rewards: {win: 0, score: 0, order: 0.01, team_share: 0.3}
    MARL:
      mappo:
        encoder: max_pool
        max_neighbours: 8
        lstm_hidden: 32
        hidden_dims: [64, 64]
        share_trunk: true
        critic_hidden_dims: [32]
        use_centralized_critic: false
        n_steps: 65536
        ppo_epochs: 2
        update_share: 0.25
        batch_size: 2048
        optimiser: muon
        learning_rate_actor: 0.005
        gamma: 0.99
        gae_lambda: 0.8
    training:
      checkpoint_freq: 4000000
      mix: {red: [nearest, mass]}
      self_play: {snapshots: 3, snapshot_episodes: 3000, share: 0.5}
  brigade:
    budget: 1
    env:
      num_worlds: 256
      contact_radius_m: 700
      rewards: {order: 0.001}
    MARL:
      mappo: {<<: *commander, n_steps: 16384, batch_size: 2048}

evaluation:
  episodes: 1000
  validation_episodes: 200
  validate_on_mix: true
  prefer_later: 0.2  # the scripts are soon beaten, and self-play goes on teaching

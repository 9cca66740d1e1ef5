description: A division over learned brigades and battalions, which contest five objectives in fog.

env:
  name: campaign
  num_worlds: 256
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
    n_steps: 4096
    ppo_epochs: 2
    batch_size: 1024
    optimiser: muon
    learning_rate_actor: 0.008
    gamma: 0.999  # for each tick
    gae_lambda: 0.7
    entropy_coef: 0.01

training:
  total_timesteps: 1100000
  eval_freq: 550000
  checkpoint_freq: 110000
  metrics_episodes: 1000
  convergence: {window: 100}  # the quickest wins end first, and would fill a short window
  mix:
    red: [nearest, mass, nearest_orders, mass_orders]
  self_play: {snapshots: 3, snapshot_episodes: 1500, share: 0.5}

stages:
  battalion:
    budget: 20
    env:
      num_worlds: 512
      max_steps: 600  # most fights are over by then
      rewards: {win: 0, score: 0, order: 0.008, aggression: 1.2, team_share: 0.3}
    MARL:
      mappo:
        encoder: max_pool
        max_neighbours: 8
        lstm_hidden: 32
        hidden_dims: [96, 64]
        share_trunk: true
        critic_hidden_dims: [32]
        use_centralized_critic: false
        n_steps: 32768
        ppo_epochs: 2
        update_share: 0.3
        batch_size: 2048
        optimiser: muon
        learning_rate_actor: 0.004
        gamma: 0.99
        gae_lambda: 0.85
        entropy_coef: 0.004
    training:
      checkpoint_freq: 4000000
      mix: {red: [nearest, mass]}
      self_play: {snapshots: 3, snapshot_episodes: 2000, share: 0.5}
  brigade:
    budget: 0.4
    env:
      num_worlds: 128
      contact_radius_m: 700
      rewards: {order: 0.002}
    MARL:
      mappo: *commander

evaluation:
  episodes: 1000
  validation_episodes: 200
  validate_on_mix: true
  prefer_later: 0.2  # the scripts are soon beaten, and self-play goes on teaching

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
  rewards: {win: 0.3, combat: 0.5}  # the score says sooner than the result whether an order was good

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
    gae_lambda: 0.5
    entropy_coef: 0.02

training:
  total_timesteps: 1000000
  eval_freq: 500000
  checkpoint_freq: 100000
  metrics_episodes: 1000
  convergence: {window: 100}  # the quickest wins end first, and would fill a short window
  mix:
    red: [nearest, mass, nearest_orders, mass_orders]
  self_play: {snapshots: 3, snapshot_episodes: 1500, share: 0.5}

stages:
  battalion:
    budget: 23
    env:
      num_worlds: 512
      max_steps: 400  # so that more of the budget goes on fights at full strength
      rewards: {win: 0, score: 0, order: 0.005, combat: 1.4, aggression: 1, team_share: 0}
    MARL:
      mappo:
        encoder: max_pool
        max_neighbours: 8
        lstm_hidden: 32
        hidden_dims: [96, 64]
        share_trunk: true
        critic_hidden_dims: [32]
        use_centralized_critic: false
        n_steps: 16384
        ppo_epochs: 2
        update_share: 0.3
        batch_size: 2048
        optimiser: muon
        learning_rate_actor: 0.006
        gamma: 0.97  # a fight is short, and the commanders look further ahead
        gae_lambda: 0.7
        entropy_coef: 0.004
    training:
      checkpoint_freq: 4000000
      mix: {red: [nearest, mass]}
      self_play: {snapshots: 3, snapshot_episodes: 1000, share: 0.85}
  brigade:
    budget: 0.3
    env:
      num_worlds: 128
      contact_radius_m: 700
      rewards: {order: 0.004}  # with less, stray detachments cost campaigns
    MARL:
      mappo: *commander

evaluation:
  episodes: 1000
  validation_episodes: 200
  validate_on_mix: true
  prefer_later: 0.2  # the scripts are soon beaten, and self-play goes on teaching

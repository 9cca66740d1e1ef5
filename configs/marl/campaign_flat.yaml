description: One MAPPO policy for every battalion of the campaign, as the yardstick for commanders.

env:
  name: campaign
  num_worlds: 512
  n_blue: 8
  n_red: 8
  red: nearest
  echelon: battalion
  rewards: {win: 0.5, score: 1, combat: 1, team_share: 0.3}

MARL:
  algorithm: mappo
  training: true  # false evaluates the best checkpoint
  mappo:
    encoder: max_pool
    max_neighbours: 8
    lstm_hidden: 32
    hidden_dims: [128, 64]
    share_trunk: true
    critic_hidden_dims: [32]
    n_steps: 65536
    ppo_epochs: 2
    update_share: 0.25
    batch_size: 2048
    optimiser: muon
    learning_rate_actor: 0.005
    gamma: 0.995  # for each tick
    gae_lambda: 0.85

training:
  total_timesteps: 12000000
  eval_freq: 4000000
  checkpoint_freq: 10000000
  metrics_episodes: 1000
  mix:
    red: [nearest, mass]

evaluation:
  episodes: 1000
  validation_episodes: 250
  validate_on_mix: true

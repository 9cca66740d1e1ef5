description: One MAPPO policy for every battalion of the campaign, as the yardstick for commanders.

env:
  name: campaign
  num_worlds: 512
  n_blue: 8
  n_red: 8
  red: nearest
  echelon: battalion
  rewards: {win: 0, score: 1.5, combat: 1, aggression: 1, team_share: 0, blame: 0.6, approach: 0.01}

MARL:
  algorithm: mappo
  training: true  # false evaluates the best checkpoint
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
    gamma: 0.985  # for each tick
    gae_lambda: 0.9
    entropy_coef: 0.004  # at 0 it learns slowly, and at 0.01 its noise grows without bound

training:
  total_timesteps: 33000000  # as much CPU time as `campaign` takes
  eval_freq: 5500000
  checkpoint_freq: 5500000
  metrics_episodes: 1000
  convergence: {window: 100}  # the quickest wins end first, and would fill a short window
  mix:
    red: [nearest, mass]
  self_play: {snapshots: 3, snapshot_episodes: 2000, share: 0.3}

evaluation:
  episodes: 1000
  validation_episodes: 250
  validate_on_mix: true
  prefer_later: 0.05

description: PPO with a shared actor and a centralised critic. It sees routes, and has no planner.

env:
  name: intersection
  num_worlds: 256
  rate_vph: 300
  lane_choice: dedicated
  cues: map
  stagger_starts: true
  decision_ticks: 10
  stuck_after_s: 28
  rehearsal_share: 0.35
  reward:
    arrival: 0
    collision: -100
    stuck: -90
    first_failure_share: 0.15
    delay: -0.7
    junction_delay: -6
    blocking: -1
    standing: -2
    hard_braking: -1.2
    closeness: -45
    report_shaping: false

MARL:
  algorithm: mappo
  training: true  # false evaluates the best checkpoint
  mappo:
    use_centralized_critic: true
    encoder: max_pool
    max_neighbours: 12
    lstm_hidden: 96
    hidden_dims: [96, 96]
    share_trunk: true
    critic_hidden_dims: [32]
    speed_changes_mps: [-4, -2.3, -0.9, 0, 0.8, 2.2]
    gamma: 0.997
    n_steps: 32768
    ppo_epochs: 2
    update_share: 0.2
    gae_lambda: 0.95
    batch_size: 2048
    optimiser: muon
    learning_rate_actor: 0.006
    value_loss_coef: 1
    entropy_coef: 0.02

training:
  total_timesteps: 22000000
  eval_freq: 2200000
  checkpoint_freq: 4400000
  mix:
    rate_vph: [300, 450, 550]
    lane_choice: [dedicated, dedicated, any, any, any]
    vary_vehicles: [false, false, true]

evaluation:
  validation_episodes: 12
  validate_on_mix: true
  prefer_later: 0.01

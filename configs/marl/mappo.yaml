description: PPO with a shared actor and a centralised critic. It sees routes, and has no planner.

env:
  name: intersection
  num_worlds: 384
  rate_vph: 300
  lane_choice: dedicated
  cues: map
  stagger_starts: true
  stuck_after_s: 18
  reward:
    arrival: 0
    collision: -40
    stuck: -40
    first_failure_share: 0.3
    delay: -0.7
    blocking: -0.8
    report_shaping: false

MARL:
  algorithm: mappo
  training: true  # false evaluates the best checkpoint
  mappo:
    use_centralized_critic: true
    encoder: max_pool
    max_neighbours: 8
    lstm_hidden: 64
    hidden_dims: [64, 64]
    share_trunk: true
    critic_hidden_dims: [16]
    speed_changes_mps: [-4, -1.5, 0, 1, 2]
    gamma: 0.997
    n_steps: 65536
    ppo_epochs: 2
    update_share: 0.12
    gae_lambda: 0.95
    batch_size: 2048
    optimiser: muon
    learning_rate_actor: 0.006
    value_loss_coef: 1
    entropy_coef: 0.01

training:
  total_timesteps: 20000000
  eval_freq: 2000000
  checkpoint_freq: 4000000
  mix:
    rate_vph: [300, 450]
    lane_choice: [dedicated, any, any, any]
    vary_vehicles: [true]

evaluation:
  validation_episodes: 24
  validate_on_mix: true

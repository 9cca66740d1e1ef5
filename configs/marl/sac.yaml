description: Soft actor-critic with an LSTM over the cars that share its road. It has no planner.

env:
  name: intersection
  num_worlds: 64
  rate_vph: 300
  lane_choice: dedicated
  cues: map
  stagger_starts: true
  stuck_after_s: 20
  reward:
    arrival: 0
    collision: -9
    stuck: -7
    first_failure_share: 0.5
    delay: -0.5
    blocking: -0.5
    overcommitted: -0.5
    report_shaping: false

MARL:
  algorithm: sac
  training: true  # false evaluates the best checkpoint
  sac:
    lstm_hidden: 64
    hidden_dims: [128, 128]
    fused_lstm: true
    tau: 0.02
    max_neighbours: 5
    speed_changes_mps: [-5, 3]
    n_step: 7
    memory_size: 200000
    train_freq: 384
    use_per: true
    per_by_reward: true
    per_alpha: 0.8
    per_beta: 0.5
    per_beta_increment: 0
    per_epsilon: 0.05

training:
  total_timesteps: 4000000
  eval_freq: 400000
  checkpoint_freq: 2000000
  precision: float32
  mix:
    lane_choice: [dedicated, any]
    vary_vehicles: [true]

evaluation:
  validation_episodes: 16
  validate_on_mix: true

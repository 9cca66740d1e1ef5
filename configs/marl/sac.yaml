description: Soft actor-critic over the cars that share its road. It has no planner.

env:
  name: intersection
  num_worlds: 128
  rate_vph: 300
  lane_choice: dedicated
  cues: map
  decision_ticks: 10
  stagger_starts: true
  stuck_after_s: 26
  rehearsal_share: 0.3
  reward:
    arrival: 0
    collision: -11
    stuck: -11
    closeness: -6
    first_failure_share: 0.3
    delay: -0.32
    junction_delay: -1.2
    blocking: -0.25
    standing: -1.5
    hard_braking: -0.5
    report_shaping: false

MARL:
  algorithm: sac
  training: true  # false evaluates the best checkpoint
  sac:
    encoder: max_pool
    max_neighbours: 8
    lstm_hidden: 96
    hidden_dims: [64, 64]
    tau: 0.02
    speed_changes_mps: [-3, 2]
    gamma: 0.993
    n_step: 4
    optimiser: muon
    learning_rate_actor: 0.002
    learning_rate_critic: 0.003
    batch_size: 512
    train_freq: 600
    use_per: true
    per_by_reward: true
    per_alpha: 0.7
    per_beta: 0.7
    per_beta_increment: 0
    per_epsilon: 0.05

training:
  total_timesteps: 9000000
  eval_freq: 900000
  checkpoint_freq: 4500000
  precision: float32
  mix:
    rate_vph: [300, 450]
    lane_choice: [dedicated, dedicated, any, any, any]
    vary_vehicles: [false, false, true]

evaluation:
  validation_episodes: 12
  validate_on_mix: true
  prefer_later: 0.015

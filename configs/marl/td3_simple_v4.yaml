description: TD3 with an LSTM over the cars that share its road. It has no planner. The main job.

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
    closeness: -7
    first_failure_share: 0.3
    delay: -0.42
    junction_delay: -1.3
    blocking: -0.3
    standing: -1
    report_shaping: false

MARL:
  algorithm: td3
  state_dim: 8
  action_dim: 1
  training: true  # false evaluates the best checkpoint
  td3:
    learning_rate_actor: 0.0001
    learning_rate_critic: 0.001
    batch_size: 256
    memory_size: 100000
    gamma: 0.99
    tau: 0.005
    exploration_noise: 0.3
    noise_decay: 0.998
    min_noise: 0.05
    warmup_steps: 1000
    lstm_hidden: 256
    encoded_neighbours: 2
    pool_hidden: 96
    max_neighbours: 8
    hidden_dims: [64, 64]
    critic_hidden_dims: [64, 64]
    fused_lstm: true
    actor_gain: 10
    policy_noise: 0.15
    epsilon: 0.1
    average_policy: true
    speed_changes_mps: [-2.45, 2]
    n_step: 7
    final_lr_share: 0.05
    train_freq: 270
    use_per: true
    per_by_reward: true
    per_alpha: 0.7
    per_beta: 0.5
    per_beta_increment: 0
    per_epsilon: 0.05

training:
  total_timesteps: 3300000
  eval_freq: 330000
  checkpoint_freq: 1650000
  precision: float32
  mix:
    rate_vph: [300, 450]
    lane_choice: [dedicated, dedicated, any, any, any]
    vary_vehicles: [false, false, false, true]

evaluation:
  validation_episodes: 12
  validate_on_mix: true
  prefer_later: 0.015

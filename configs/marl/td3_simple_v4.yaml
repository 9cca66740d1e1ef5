description: TD3 with an LSTM over the cars that share its road. It has no planner. The main job.

env:
  name: intersection
  num_worlds: 128
  rate_vph: 300
  lane_choice: dedicated
  cues: map
  stagger_starts: true
  reward:
    arrival: 0
    collision: -8
    stuck: -4
    first_failure_share: 0.6
    delay: -0.7
    blocking: -1.0
    overcommitted: -1.0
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
    hidden_dims: [256, 256]
    critic_hidden_dims: [128, 128]
    fused_lstm: true
    actor_gain: 3
    policy_noise: 0.08
    average_policy: true
    max_neighbours: 4
    speed_changes_mps: [-12, 6]
    n_step: 7
    final_lr_share: 0.05
    train_freq: 350
    use_per: true
    per_by_reward: true
    per_alpha: 0.8
    per_beta: 0.5
    per_beta_increment: 0
    per_epsilon: 0.05

training:
  total_timesteps: 2300000
  eval_freq: 230000
  checkpoint_freq: 1150000
  precision: float32  # with bfloat16 it crashed more often, and took more memory
  mix:
    rate_vph: [300, 380]
    lane_choice: [dedicated, dedicated, any]
    vary_vehicles: [true]

evaluation:
  validation_episodes: 10
  validate_on_mix: true
  prefer_later: 0.015

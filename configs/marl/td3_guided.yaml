description: TD3 that a planner tells when its gap opens.

env:
  name: intersection
  num_worlds: 32
  rate_vph: 300
  lane_choice: dedicated
  cues: gaps
  reward: {report_shaping: false}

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
    hidden_dims: [512, 256]

training:
  total_timesteps: 700000
  eval_freq: 70000
  mix:
    rate_vph: [300, 400, 500]
    lane_choice: [dedicated, any]
    vary_vehicles: [true]

evaluation:
  validation_episodes: 32

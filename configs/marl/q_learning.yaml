description: Q-tables over a car's speed and the road that it shares with each neighbour. No planner.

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
    collision: -20
    stuck: -10
    closeness: -10
    first_failure_share: 0.3
    delay: -0.2
    junction_delay: -0.4
    blocking: -0.25
    standing: -0.5
    report_shaping: false

MARL:
  algorithm: q_learning
  training: true  # false evaluates the best checkpoint
  q_learning:
    features: [speed, route_position]
    max_neighbours: 6
    speed_changes_mps: [-2.4, 2.2]
    n_step: 5
    epsilon_decay: 0.997
    learning_rate: 0.03
    epsilon_min: 0.03
    gamma: 0.995

training:
  total_timesteps: 16000000
  eval_freq: 1600000
  checkpoint_freq: 8000000

evaluation:
  validation_episodes: 32
  prefer_later: 0.01

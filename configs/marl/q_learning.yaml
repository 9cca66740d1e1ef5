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
    collision: -10
    stuck: -10
    closeness: -5
    first_failure_share: 0.3
    delay: -0.2
    junction_delay: -0.9
    blocking: -0.25
    standing: -1
    hard_braking: -0.5
    report_shaping: false

MARL:
  algorithm: q_learning
  training: true  # false evaluates the best checkpoint
  q_learning:
    features: [speed, route_position]
    max_neighbours: 4
    speed_changes_mps: [-2.4, 0, 2.2]
    n_step: 3
    epsilon_decay: 0.997
    learning_rate: 0.02

training:
  total_timesteps: 6000000
  eval_freq: 1500000
  checkpoint_freq: 6000000

evaluation:
  validation_episodes: 12

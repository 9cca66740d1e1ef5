_base_: mappo
description: MAPPO that expects some cars to break down, and others to run the junction.

env:
  hazards: {breakdown_share: 0.02, runner_share: 0.02}
  stuck_after_s: 35  # a car may have to queue behind a breakdown
  reward: {collision: -150, stuck: -70, junction_delay: -3, standing: 0}

MARL:
  training: true  # false evaluates the best checkpoint

training:
  total_timesteps: 16000000
  eval_freq: 1600000
  checkpoint_freq: 4000000
  mix:
    rate_vph: [250, 300, 400]
    lane_choice: [dedicated, any]
    hazards: [{breakdown_share: 0.03, runner_share: 0.08}]  # more than it is tested with

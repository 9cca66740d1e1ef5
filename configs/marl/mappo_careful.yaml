_base_: mappo
description: MAPPO that expects some cars to break down, and others to run the junction.

env:
  hazards: {breakdown_share: 0.02, runner_share: 0.02}
  stuck_after_s: 45  # a car may have to wait for a breakdown

MARL:
  training: true  # false evaluates the best checkpoint

training:
  mix:
    rate_vph: [250, 300, 400]
    lane_choice: [dedicated, any]
    hazards: [{breakdown_share: 0.03, runner_share: 0.08}]

_base_: mappo
description: MAPPO that holds the share of trips with hard braking to a limit, in an abrupt car.

env:
  vehicle: abrupt  # a comfortable car hardly ever needs to brake hard, so a limit would not bind
  rate_vph: 400
  lane_choice: any
  rehearsal_share: 0
  reward: {delay: -1.4}
  costs: [hard_braking]

MARL:
  training: true  # false evaluates the best checkpoint
  mappo:
    cost_limits: {hard_braking: 0.005}

training:
  total_timesteps: 14000000
  eval_freq: 1400000
  checkpoint_freq: 3500000
  mix: {}  # the limit holds for the traffic of training, so that is the traffic of the test

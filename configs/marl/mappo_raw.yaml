_base_: mappo
description: MAPPO that sees only where other cars are, and not where they are going.

env:
  cues: raw
  reward: {blocking: 0, delay: -1.2}

MARL:
  training: true  # false evaluates the best checkpoint

training:
  total_timesteps: 12000000
  eval_freq: 1200000
  checkpoint_freq: 4000000
  mix:
    rate_vph: [300, 400]
    lane_choice: [dedicated, dedicated, any]

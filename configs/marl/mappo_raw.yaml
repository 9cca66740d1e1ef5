_base_: mappo
description: MAPPO that sees only where other cars are, and not where they are going.

env:
  cues: raw
  reward: {blocking: 0, delay: -1.2}

MARL:
  training: true  # false evaluates the best checkpoint

training:
  mix:
    rate_vph: [300, 400]
    lane_choice: [dedicated, dedicated, any]

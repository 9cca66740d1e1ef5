_base_: mappo_raw
description: MAPPO on raw cues, whose cars pass learned messages to their neighbours.

MARL:
  training: true  # false evaluates the best checkpoint
  mappo:
    encoder: talking
    message_rounds: 1
    update_share: 0.3  # whole scenes are drawn, and most of a scene's rows are routine
    batch_size: 1024
    lstm_hidden: 64
    max_neighbours: 10

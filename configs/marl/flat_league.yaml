_base_: brigade_league
description: MAPPO for battalions with no commander, as the yardstick for the two leagues.

env:
  name: battalion
  num_worlds: 512
  n_blue: 2
  n_red: 2
  decision_ticks: 5
  red: veteran

MARL:
  training: true  # false evaluates the best checkpoint
  mappo: {features: [surroundings], gae_lambda: 0.9, entropy_coef: 0}

training:
  total_timesteps: 6000000
  eval_freq: 1000000
  checkpoint_freq: 1000000
  mix:
    red: [stationary, line, veteran]
  self_play: {snapshots: 4, snapshot_episodes: 8000, share: 0.1}

_base_: mappo
description: MAPPO that knows other cars only from late, noisy and sometimes lost messages.

env:
  v2x: realistic

MARL:
  training: true  # false evaluates the best checkpoint
  mappo:
    context_features: [ahead, right, heading_cos, heading_sin, other_speed, own_speed, seniority,
      own_distance, other_distance, own_stop_margin, other_stop_margin, distance_lead, own_exit,
      other_exit, own_zone_limit, other_zone_limit, own_open_road, other_open_road,
      own_acceleration, other_acceleration, gap, own_gentle_margin, other_gentle_margin,
      own_clearance, other_clearance, own_distance_near, other_distance_near, own_clearance_near,
      other_clearance_near, message_age]

training:
  total_timesteps: 12000000
  eval_freq: 1200000
  checkpoint_freq: 4000000
  mix:
    rate_vph: [300, 400]
    lane_choice: [dedicated, any]

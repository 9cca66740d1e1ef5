_base_: mappo
description: MAPPO among human drivers at an all-way stop, for any share of automated cars.

env:
  rate_vph: 200
  automated_share: 0.5
  people: {control: all_way_stop}
  stuck_after_s: 60  # a car may have to queue behind people
  reward:
    standing: 0
    people_delay: -0.7
    people_braking: -40

MARL:
  training: true  # false evaluates the best checkpoint
  mappo:
    context_features: [ahead, right, heading_cos, heading_sin, other_speed, own_speed, seniority,
      own_distance, other_distance, own_stop_margin, other_stop_margin, distance_lead, own_exit,
      other_exit, own_zone_limit, other_zone_limit, own_open_road, other_open_road,
      own_acceleration, other_acceleration, gap, own_gentle_margin, other_gentle_margin,
      own_clearance, other_clearance, own_distance_near, other_distance_near, own_clearance_near,
      other_clearance_near, other_is_person]

training:
  total_timesteps: 12000000
  eval_freq: 1200000
  checkpoint_freq: 4000000
  mix:
    rate_vph: [150, 200, 250]
    automated_share: [0.25, 0.5, 0.5, 0.75, 1]
    lane_choice: [dedicated]

evaluation:
  validation_episodes: 48

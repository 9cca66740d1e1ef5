description: Stop while early for a planner's gap, and otherwise drive flat out.

driver: gap_rule

env:
  cues: gaps
  reward: {report_shaping: false}

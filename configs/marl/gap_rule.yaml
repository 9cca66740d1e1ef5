description: Stop while early for a planner's gap, and otherwise drive flat out.

driver: gap_rule

env:
  reward: {report_shaping: false}

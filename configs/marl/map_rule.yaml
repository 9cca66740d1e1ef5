description: The baseline for learners. A tuned rule on the features that they see, with no planner.

driver: map_rule

env:
  reward: {report_shaping: false}

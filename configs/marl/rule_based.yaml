description: A driver that gives way to whoever reaches a shared zone first.

driver: rule_based

env:
  reward: {report_shaping: false}

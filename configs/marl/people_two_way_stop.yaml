description: Human drivers who stop on the minor road and wait for a gap.

driver: rule_based  # of the automated cars, if you raise their share

env:
  automated_share: 0
  people: {control: two_way_stop}
  drain_steps: 18000  # the queues get up to 15 minutes to clear
  reward: {report_shaping: false}

description: Human drivers at an actuated signal, with nobody automated.

driver: rule_based  # of the automated cars, if you raise their share

env:
  automated_share: 0
  people: {control: signal}
  drain_steps: 18000  # the queues get up to 15 minutes to clear
  reward: {report_shaping: false}

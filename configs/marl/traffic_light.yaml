description: An actuated signal with protected left turns.

driver: traffic_light

env:
  reward: {report_shaping: false}

description: A driver that follows the car ahead safely, and ignores cross traffic.

driver: behavior

env:
  reward: {report_shaping: false}

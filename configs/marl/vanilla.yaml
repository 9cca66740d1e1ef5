description: A driver that cruises at 45 km/h and ignores cross traffic.

driver: vanilla

env:
  reward: {report_shaping: false}

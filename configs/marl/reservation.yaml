description: First-come space-time reservations. The strong baseline.

driver: reservation

env:
  reward: {report_shaping: false}

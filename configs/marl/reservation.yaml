description: First-come space-time reservations. The strong baseline.

driver: reservation

env:
  cues: gaps
  reward: {report_shaping: false}

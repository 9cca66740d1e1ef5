description: First-come space-time reservations. The strong baseline.

driver: reservation

description: Automated cars that all stop at the line, and go in that order.

driver: all_way_stop

env:
  reward: {report_shaping: false}

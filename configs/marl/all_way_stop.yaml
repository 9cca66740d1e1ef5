description: Every car stops at the line, and they go in that order.

driver: all_way_stop

env:
  reward: {report_shaping: false}

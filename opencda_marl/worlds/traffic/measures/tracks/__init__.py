"""Where each vehicle of a network went, and where it lost its time. Training keeps none of it."""

"""What a car knows of the traffic around it."""

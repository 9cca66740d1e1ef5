"""What a reader of results gets beside the metrics: a replay, and a junction study."""

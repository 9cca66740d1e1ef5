"""What worlds, learners and evaluators agree on. Nothing here imports torch."""

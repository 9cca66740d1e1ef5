"""Policies: the torch modules that act in training, in a test and in an exported model."""

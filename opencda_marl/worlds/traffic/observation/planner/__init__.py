"""Predicts when cars will arrive and which should go first, for `right_of_way` and `gaps`."""

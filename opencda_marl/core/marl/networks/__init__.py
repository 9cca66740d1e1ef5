"""The layers that policies and critics are built from, and the optimisers that train them."""

"""The learners, and the loop that trains them."""

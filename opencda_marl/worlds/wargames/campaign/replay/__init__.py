"""A campaign as a page or a picture."""

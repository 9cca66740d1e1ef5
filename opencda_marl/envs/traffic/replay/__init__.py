"""An episode at the intersection as pictures."""

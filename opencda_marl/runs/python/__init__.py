"""What the functions of `api` take from a Python caller, and what they give back."""

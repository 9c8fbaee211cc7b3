"""A declaration joined to data gives a problem."""

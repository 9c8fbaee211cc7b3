"""From what a user has to observations."""

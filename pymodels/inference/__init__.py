"""From a problem to its draws, its evidence and its pointwise scores."""

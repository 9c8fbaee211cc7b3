"""Curves in the frame, stan/frame.stan: by condition, with fixed parameters, or from an expression."""

"""Saved results."""

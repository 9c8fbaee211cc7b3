"""Fitting, ranking, effects, checks, predictions and sensitivity, as functions of plain records."""

"""Models written as formulas: their notation, their columns, and the problems that they give."""

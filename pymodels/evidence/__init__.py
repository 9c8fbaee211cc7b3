"""Integrals of densities: NumPy functions of a log density, draws and a generator, that know nothing of Stan."""

"""The models that come with pymodels."""

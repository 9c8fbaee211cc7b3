"""The models that come with pymodels, and users' copies of them."""

"""Reading and rewriting Stan programs. This package knows the language, and nothing of data, samplers or evidences."""

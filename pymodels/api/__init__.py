"""The public classes and functions: thin façades over the layers below."""

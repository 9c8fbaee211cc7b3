"""The zoo's models whose programs, in stan/standalone/, have data of their own."""

"""`callproof serve`: the read-only API and the pages."""

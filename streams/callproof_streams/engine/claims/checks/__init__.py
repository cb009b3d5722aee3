"""Each file asks one question of a claim and the calls that fit it. None imports another."""

"""A case for each bug of Paddle's that we fix. What it expects is a formula or its differences."""

"""Building and registering environments."""

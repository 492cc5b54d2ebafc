"""Stage 1: from river dicts to arrays."""

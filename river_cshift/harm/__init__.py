"""Stage 3: how harmful each region is, and whether the evidence justifies an alarm."""

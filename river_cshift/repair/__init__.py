"""Stage 4: select rows, weigh them, update the model and correct its score."""

"""Repair: which rows to label and learn, updating the model, and correcting its score."""

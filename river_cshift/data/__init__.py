"""Checked, typed and columnar input: the one door for rows, frames and files."""

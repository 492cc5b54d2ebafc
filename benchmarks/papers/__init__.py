"""The experiments of the two papers. `published.csv` holds the means in C-SHIFT's Tables 2 to 7."""

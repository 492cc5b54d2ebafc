"""`python -m river_cshift`, the same as `river-cshift`."""

from .cli import main

if __name__ == "__main__":
    main()

"""Every experiment of the two papers."""

from ..harness import Bench
from . import chunks, harm_maps, loans, overshoot, sensitivity, states, tables, target

if __name__ == "__main__":
    bench = Bench.from_command_line(__doc__)
    for module in (target, states, chunks, harm_maps, sensitivity, loans, overshoot, tables):
        module.main(bench)

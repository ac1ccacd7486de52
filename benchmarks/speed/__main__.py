"""What a user waits for, beside the best alternative: the first table of docs/speed.md.

python -m benchmarks.speed [GROUP ...] [--rounds N]
"""

import argparse

from benchmarks.speed import photos, scoring, start_up, stylegans, training_step
from benchmarks.speed.timing import DEVICE
from benchmarks.tables import print_table
from zoo.networks.devices import describe

GROUPS = {
    "step": training_step.rows,
    "scoring": scoring.rows,
    "stylegan2": stylegans.second_rows,
    "stylegan3": stylegans.third_rows,
    "photos": photos.rows,
    "start": start_up.rows,
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"some of {', '.join(GROUPS)} (default: all)")
parser.add_argument("--rounds", type=int, default=5)
options = parser.parse_args()
if not set(options.groups) <= set(GROUPS):
    parser.error(f"the groups are {', '.join(GROUPS)}")
print(describe(DEVICE, 1), end="\n\n")
print_table(
    ["Job", "Beside", "Ours, s", "Theirs, s", "Ratio", "Target"],
    (row.cells() for group in options.groups or GROUPS for row in GROUPS[group](options.rounds)),
)

"""The loop that the fuzzers share. A case depends only on its number: repeat one with --first N --cases 1."""

import argparse
import faulthandler
import itertools
import sys
import time
import traceback
import warnings
from collections import Counter

import psutil

MEMORY = 2**30
PATIENCE = 60  # seconds for one case


def fuzz(description, prepare):
    """`prepare()` gives a function from a case's number to its outcome. A case fails by raising."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--cases", type=int, help="run this many, however long they take")
    parser.add_argument("--first", type=int, default=0, help="the number of the first case")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    faulthandler.enable()
    run_case = prepare()  # libraries and threads take their address space before it is limited
    if sys.platform == "linux":  # a spoiled size may rightly ask for a result larger than the machine
        psutil.Process().rlimit(psutil.RLIMIT_AS, (psutil.Process().memory_info().vms + MEMORY, -1))

    outcomes, end = Counter(), time.monotonic() + options.seconds
    for number in itertools.islice(itertools.count(options.first), options.cases):
        if options.cases is None and time.monotonic() > end:
            break
        print(f"Case {number}", end="\r", file=sys.stderr, flush=True)  # what a crash leaves on the screen
        faulthandler.dump_traceback_later(PATIENCE, exit=True)
        try:
            outcomes[run_case(number)] += 1
        except Exception as error:
            outcomes["failed"] += 1
            print(f"Case {number}: {error!r}\n{traceback.format_exc(-3)}", flush=True)
    counts = ", ".join(f"{count} {what}" for what, count in outcomes.most_common())
    print(f"{outcomes.total()} cases: {counts}")
    sys.exit(int("failed" in outcomes))

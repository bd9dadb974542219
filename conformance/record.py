"""Record cases from real Paddle 1.8.5: `ENV/bin/python -m conformance.record [FAMILY...]`."""

import gzip
import json
import multiprocessing
import re
import sys
import warnings

from .observe import observe, recording_path
from .table import cases_of, families


def _summary(error):
    found = re.search(r"Error Message Summary:\s*-+\s*(.*)", str(error), re.DOTALL)
    return f"{type(error).__name__}: {' '.join((found.group(1) if found else str(error)).split())}"


def _observe(case, with_lod, pipe):
    try:
        forward = observe(case, with_lod)
        pipe.send(observe(case, with_lod, forward["values"]) if case.grad else forward)
    except Exception as error:
        pipe.send({"error": _summary(error)[:300]})


def observe_apart(case, with_lod=False):
    """Observe in a child process, since Paddle may crash on a case."""
    ours, theirs = multiprocessing.Pipe()
    child = multiprocessing.Process(target=_observe, args=(case, with_lod, theirs))
    child.start()
    theirs.close()
    try:
        return ours.recv()
    except EOFError:
        return {"error": "Paddle crashed"}
    finally:
        child.join()


def record(family):
    recording, faults = {}, 0
    for case in cases_of(family):
        if case.expect:
            continue
        seen = observe_apart(case)
        if ("error" in seen) != case.raises:
            print(f"{family}: {case.name}: {seen.get('error', 'it did not raise')}")
            faults += 1
            continue
        recording[case.name] = {"raises": True} if case.raises else seen
        with_lod = observe_apart(case, with_lod=True) if case.lod else {}
        if "values" in with_lod:
            recording[case.name]["lod"] = with_lod["values"]
    with open(recording_path(family), "wb") as raw, gzip.GzipFile("", "wb", 9, raw, 0) as file:
        file.write(json.dumps(recording, sort_keys=True, separators=(",", ":")).encode())
    print(f"{family}: {len(recording)} cases recorded")
    return faults


if __name__ == "__main__":
    if "fluid_compat" in sys.modules:
        sys.exit("recordings must come from real Paddle 1.8.5, on Python 3.7")
    warnings.simplefilter("ignore")
    sys.exit(bool(sum(map(record, sys.argv[1:] or families()))))

"""Write the generated pages or, with --check, fail if they are stale."""

import sys
import warnings

from conformance.standing import ROOT, names_page, ops_page
from conformance.standing.pages import pages

warnings.simplefilter("ignore")  # the cases meet Paddle's bugs on purpose
faults = []
for path, text in pages().items():
    if "--check" not in sys.argv:
        path.write_text(text, encoding="utf-8")
        print(f"Wrote {path.relative_to(ROOT)}")
    elif path.read_text(encoding="utf-8") != text:
        faults.append(f"{path.relative_to(ROOT)} is stale: run `make conformance`.")
unexplained = [name for name, why in names_page.reasons().items() if why == names_page.ABSENT]
unexplained += [op_type for op_type, why in ops_page.absent().items() if why is None]
faults += [f"{name} is absent: give the reason in left_out.tsv." for name in unexplained]
sys.exit("\n".join(faults) or None)

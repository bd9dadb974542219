"""The generated pages."""

from conformance.standing import ROOT, bugs_page, names_page, ops_page, reference_page
from conformance.standing.markdown import rows


def _coverage():
    shares = rows(("", "Ours", "Paddle's", "Share"), names_page.summary() + ops_page.summary())
    return f"""# Coverage

`make conformance` writes this page from the op registry, the recordings and the tests' source.

{shares}

A name counts if we offer it, and a conformance case or a test that asserts something uses it, in
any of its spellings. That is read from the source, so it shows that a name is exercised, and not
how well. A name that only raises a clear error does not count.

{names_page.left_out()}
{ops_page.sections()}"""


def pages():
    return {
        ROOT / "docs/coverage.md": _coverage(),
        ROOT / "docs/api.md": reference_page.page(),
        ROOT / "docs/bugs.md": bugs_page.page(),
    }

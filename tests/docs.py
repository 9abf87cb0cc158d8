"""The examples in the documentation."""

import re

from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# The examples of each released version's pages, which must keep working as they were written.
RELEASED = sorted(ROOT.glob("tests/released_*/*.md"))


def examples(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def run_python(page, **names):
    """Run a page's Python in order, and give the names that it made."""
    names["__name__"] = "example"
    for code in examples(page, "python"):
        exec(compile(code, page.name, "exec", dont_inherit=True), names)
    return names

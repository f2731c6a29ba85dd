import runpy

from tests.support import ROOT


def test_man_pages_and_completions_are_current():
    expected = runpy.run_path(str(ROOT / "scripts" / "generate.py"))["generated"]()
    found = {
        path: path.read_text() for folder in ("man", "completions") for path in (ROOT / folder).iterdir()
    }
    assert found == expected, "Run `make generate`."

import pytest

TESTS = """
import pytest

def test_runs(): pass

def test_lacks_a_peer(): pytest.skip("no peer")

@pytest.mark.skipif(True, reason="no tool")
def test_lacks_a_tool(): pass

@pytest.mark.xfail
def test_known_fault(): assert False

@pytest.mark.outside_files
def test_lacks_scripts(): pytest.skip("no scripts")
"""


@pytest.mark.parametrize(
    ("options", "outcomes"),
    [([], {"skipped": 4}), (["--no-skips"], {"skipped": 1, "failed": 1, "errors": 2})],
)
def test_no_skips_makes_a_failure_of_each_kind_of_skip(pytester, options, outcomes):
    pytester.makepyfile(test_some=TESTS, test_all="import pytest; pytest.importorskip('absent')")
    result = pytester.runpytest("-p", "tests.skips", "--continue-on-collection-errors", *options)
    result.assert_outcomes(passed=1, xfailed=1, **outcomes)

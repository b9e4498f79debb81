"""The fixture, its files and its report, through whole pytest runs."""

import re
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import PIL.Image
import pytest

from kazanpy.testing.names import golden_stem

ROOT = Path(__file__).parents[2]
GOLDEN = Path("golden/test_it")
REPORT = Path("kazanpy-report")
UPDATE = "--kazanpy-update"
GREY = "image = np.full((10, 20, 3), 100, np.uint8)"
OFF_BY_ONE = f"{GREY}; image[3, 5, 1] += 1"


def write(*lines, head="def test_a(golden_image):"):
    body = "".join(f"\n    {line}" for line in lines)
    Path("test_it.py").write_text(f"import numpy as np, pytest\n{head}{body}\n", encoding="utf-8")


@pytest.fixture(autouse=True)
def no_bytecode(monkeypatch):
    """A test file may change within a second, and keep its length."""
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")


@pytest.fixture
def planted(run):
    """A grey golden image, and a test that has one pixel off by one."""
    write(GREY, "golden_image(image)")
    run(UPDATE).assert_outcomes(passed=1)
    write(OFF_BY_ONE, "golden_image(image)")


def picture(pattern):
    (path,) = REPORT.glob(pattern)
    with PIL.Image.open(path) as image:
        return np.asarray(image)


class Page(HTMLParser):
    def __init__(self):
        super().__init__()
        self.tags, self.links, self.text = [], set(), ""
        self.feed((REPORT / "index.html").read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links |= {value for name, value in attributes if name in ("src", "href")}

    def handle_data(self, data):
        self.text += data


def test_a_missing_golden_fails_and_shows_the_actual(run):
    write(GREY, "golden_image(image)")
    result = run()
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["*no golden image yet*", "*test_a.png", f"*with {UPDATE}."])
    assert (picture("*.actual.png") == 100).all()
    assert not GOLDEN.parent.exists()


def test_one_pixel_off_by_one(run, planted):
    result = run()
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(
        [
            "*1 of 200 pixels differs (0.5%).",
            "*is 1, at x=5, y=3: expected (100, 100, 100), got (100, 101, 100).",
            "1 failed: file://*/kazanpy-report/index.html",
        ]
    )
    assert (picture("*.expected.png") == 100).all()
    assert picture("*.actual.png")[3, 5].tolist() == [100, 101, 100]
    assert np.argwhere(picture("*.difference.png").any(axis=2)).tolist() == [[3, 5]]
    assert Page().links == {path.name for path in REPORT.glob("*.png")}


@pytest.mark.parametrize(
    ("options", "outcome"),
    [
        ("tolerance=1", "passed"),
        ("tolerance=0.9", "failed"),
        ("share=0.005", "passed"),
        ("share=0.004", "failed"),
    ],
)
def test_tolerance_and_share(run, planted, options, outcome):
    write(OFF_BY_ONE, f"golden_image(image, {options})")
    run().assert_outcomes(**{outcome: 1})


@pytest.mark.parametrize(
    "options", [{"share": 5}, {"tolerance": -1}, {"tolerance": np.nan}, {"share": "1"}, {"name": 1}]
)
def test_bad_arguments(options, run):
    write(GREY, f"golden_image(image, **{options})".replace("nan", "np.nan"))
    run(UPDATE).stdout.fnmatch_lines([f"E*UsageError: *`{next(iter(options))}` must be*"])
    assert not GOLDEN.exists()


def test_a_name_serves_once(run):
    write(GREY, "golden_image(image, 'a')", "golden_image(image + 1, 'a')")
    run(UPDATE).stdout.fnmatch_lines(["E*two golden images named 'a'*"])


@pytest.mark.parametrize(
    ("change", "got", "file"),
    [
        ("image[:5]", "uint8 of shape (5, 20, 3)", "test_a.png"),
        ("image.astype('f4')", "float32 of shape (10, 20, 3)", "test_a.npy"),
    ],
)
def test_another_size_or_type(run, planted, change, got, file):
    write(GREY, f"golden_image({change}, tolerance=1000)")
    run().stdout.fnmatch_lines([f"E*Expected uint8 of shape (10, 20, 3), got {got}."])
    assert Page().tags.count("img") == 2
    run(UPDATE).assert_outcomes(passed=1)
    assert [path.name for path in GOLDEN.iterdir()] == [file]


def test_floats_are_exact_and_have_pictures(run):
    write("golden_image(np.full((4, 6), 0.5, 'f4'))")
    run(UPDATE)
    write("golden_image(np.full((4, 6), 0.5 + 2**-24, 'f4'))")
    run().stdout.fnmatch_lines(["*expected 0.5, got 0.50000006."])
    assert (np.load(*REPORT.glob("*.actual.npy")) == np.float32(0.5 + 2**-24)).all()
    assert picture("*.actual-view.png").shape == (4, 6, 4)


def test_a_damaged_golden_fails_until_it_is_updated(run, planted):
    (GOLDEN / "test_a.png").write_text("version 1 of a large-file pointer")
    run().stdout.fnmatch_lines(["E*cannot be read*"])
    run(UPDATE).stdout.fnmatch_lines(["updated golden/test_it/test_a.png"])
    run().assert_outcomes(passed=1)


def test_updating_writes_only_what_fails(run):
    write(GREY, "golden_image(image)", "golden_image(image)", "golden_image(image, 'near')")
    run(UPDATE)
    before = {path.name: path.stat().st_ino for path in GOLDEN.iterdir()}
    assert set(before) == {"test_a.png", "test_a.2.png", "test_a.near.png"}
    write(
        GREY,
        "golden_image(image)",
        "golden_image(image + 1)",
        "golden_image(image + 1, 'near', tolerance=1)",
        "golden_image(image, 'new')",
    )
    run(UPDATE).stdout.fnmatch_lines(
        ["updated */test_a.2.png", "created */test_a.new.png", "1 created, 1 updated, 2 unchanged"]
    )
    replaced = [name for name, inode in before.items() if (GOLDEN / name).stat().st_ino != inode]
    assert replaced == ["test_a.2.png"]
    result = run()
    result.assert_outcomes(passed=1)
    result.stdout.no_fnmatch_line("*golden images*")
    assert not REPORT.exists()


def test_stored_names_never_change():
    # The digest is the start of `printf 'TestSky::test_a[Dusk]' | sha256sum`.
    stem = golden_stem(Path("tests/test_b.py"), "TestSky::test_a[Dusk]", "depth")
    assert stem == Path("tests/golden/test_b/testsky-test_a-dusk~c856c94163.depth")


def test_odd_ids_get_safe_distinct_files_and_stay_text(run):
    ids = ["a", "A", "a/b", "a-b", "a.b", "../a", "é", "", "x" * 300, "x" * 301, "<b>&amp;"]
    Path("test_it.py").write_text(
        f"""
import numpy as np, pytest
@pytest.mark.parametrize("index", range({len(ids)}), ids={ids!a})
def test_a(index, golden_image):
    golden_image(np.full((2, 2), index, "u1"), "<i>" if index == 10 else None)
class TestOne:
    def test_a(self, golden_image):
        for index, name in enumerate({ids!a}):
            golden_image(np.full((2, 2), index, "u1"), name)
class TestONE(TestOne): pass
"""
    )
    run().assert_outcomes(failed=13)
    page = Page()
    assert "test_a[<b>&amp;] (<i>)" in page.text
    assert not {"b", "i"} & set(page.tags)
    assert len(page.links) == 13
    run(UPDATE).assert_outcomes(passed=13)
    run().assert_outcomes(passed=13)
    files = [path.name for path in GOLDEN.iterdir()]
    assert len(files) == 33
    assert all(re.fullmatch(r"[a-z0-9_][a-z0-9_~.-]{,160}", name) for name in files)


def test_the_next_run_removes_its_own_files_and_no_others(run, planted):
    run()
    (REPORT / "mine.actual.png").write_text("mine")
    (GOLDEN / "test_a.png").unlink()
    run()
    assert not [*REPORT.glob("*.expected.png"), *REPORT.glob("*.difference.png")]
    run(UPDATE)
    assert {path.name for path in REPORT.iterdir()} == {".gitignore", "mine.actual.png"}
    (REPORT / "mine.actual.png").unlink()
    run()
    assert not REPORT.exists()


def test_a_folder_of_the_users_keeps_its_page(run, planted):
    Path("site").mkdir()
    Path("site/index.html").write_text("mine")
    run("--kazanpy-report=site").stdout.fnmatch_lines(["*is not kazanpy's, and was left alone*"])
    run("--kazanpy-report=site", UPDATE)
    assert {path.name: path.read_text() for path in Path("site").iterdir()} == {
        "index.html": "mine"
    }


def test_a_report_that_cannot_be_written_hides_no_failure(run, planted):
    result = run("--kazanpy-report=test_it.py/report")
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["E*1 of 200 pixels*", "E*cannot write*"])


def test_an_expected_failure_leaves_no_report(run):
    write(GREY, "golden_image(image)", head="@pytest.mark.xfail\ndef test_a(golden_image):")
    run().assert_outcomes(xfailed=1)
    assert not REPORT.exists()


def test_one_page_from_all_workers(run):
    head = "@pytest.mark.parametrize('n', range(4))\ndef test_a(n, golden_image, worker_id):"
    write(GREY, "golden_image(image, worker_id)", head=head)
    run("-p", "xdist.plugin", "-n2", apart=True).assert_outcomes(failed=4)
    page = Page()
    assert page.tags.count("section") == 4
    assert "(gw0)" in page.text and "(gw1)" in page.text
    assert page.links == {path.name for path in REPORT.glob("*.png")}
    result = run("-p", "xdist.plugin", "-n2", UPDATE, apart=True)
    result.stdout.fnmatch_lines(["4 created, 0 updated, 0 unchanged"])
    assert not REPORT.exists()


def test_the_manuals_example_finds_a_reversed_winding(run):
    manual = (ROOT / "docs/testing.md").read_text(encoding="utf-8")
    example = re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1]
    first, second = (line.split()[1:] for line in re.findall(r"^(pytest.*?) *#", manual, re.M)[:2])
    Path("test_it.py").write_text(example)
    run(*first, apart=True).assert_outcomes(passed=2)
    run(*second, apart=True).assert_outcomes(passed=2)
    assert {path.name for path in GOLDEN.iterdir()} == {
        "test_ramp.npy",
        "test_triangle.png",
        "test_triangle.depth.npy",
    }
    with PIL.Image.open(GOLDEN / "test_triangle.png") as golden:
        drawn = np.asarray(golden)[..., :3].any(axis=2)
    assert drawn.sum() == pytest.approx((0.8 * 64) ** 2 / 2, rel=0.05)

    Path("test_it.py").write_text(
        example.replace('"position": corners', '"position": corners[::-1]')
    )
    run(apart=True).stdout.fnmatch_lines([f"E*{drawn.sum()} of 4096 pixels differ*"])
    np.testing.assert_array_equal(picture("*.difference.png").any(axis=2), drawn)

"""Outcomes as JUnit XML."""

import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from xml.etree import ElementTree

from kazanpy.amber.outcome import Outcome, Status

_TAGS = {Status.FAIL: "failure", Status.SKIP: "skipped"}
_FORBIDDEN = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def _text(text: object) -> str:
    """XML cannot hold these characters, even escaped."""
    return _FORBIDDEN.sub(lambda match: ascii(match[0])[1:-1], str(text))


def report(outcomes: Mapping[Path, Outcome]) -> bytes:
    counts = Counter(outcome.status for outcome in outcomes.values())
    totals = {
        "name": "kazanpy",
        "tests": str(len(outcomes)),
        "failures": str(counts[Status.FAIL]),
        "errors": "0",
        "skipped": str(counts[Status.SKIP]),
        "time": f"{sum(outcome.seconds for outcome in outcomes.values()):.3f}",
    }
    root = ElementTree.Element("testsuites", totals)
    suite = ElementTree.SubElement(root, "testsuite", totals)
    for path, (status, reason, error, seconds, *_) in outcomes.items():
        case = ElementTree.SubElement(
            suite, "testcase", classname=_text(path.parent), name=_text(path), time=f"{seconds:.3f}"
        )
        if status in _TAGS:
            summary = _text(reason.partition("\n")[0])
            detail = ElementTree.SubElement(case, _TAGS[status], message=summary, type=error)
            detail.text = _text(reason)
    ElementTree.indent(root)
    xml: bytes = ElementTree.tostring(root, "utf-8", xml_declaration=True)
    return xml + b"\n"

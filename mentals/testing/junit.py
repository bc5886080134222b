"""This module writes test results in JUnit's XML, which CI services show."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from xml.etree import ElementTree

from mentals.base.errors import MentalsError, UsageError
from mentals.testing.runner import TestResult

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def write_junit(
    path: Path, by_model: Mapping[str, Sequence[TestResult]], errors: Sequence[MentalsError]
) -> None:
    """Write the report. `errors` are those that kept tests from running.

    The model is "" where there is only the configured one.
    """
    root = ElementTree.Element("testsuites", name="mentals")
    suites: dict[str, ElementTree.Element] = {}

    def case(suite: str, name: str, seconds: float) -> ElementTree.Element:
        if suite not in suites:
            suites[suite] = _element(root, "testsuite", name=suite)
        time = f"{seconds:.3f}"
        return _element(suites[suite], "testcase", classname=suite, name=name, time=time)

    for model, results in by_model.items():
        for result in results:
            name = f"{result.test.name} [{model}]" if model else result.test.name
            element = case(str(result.test.file), name, result.seconds)
            if result.problems:
                kind = "stale" if result.is_stale else "failed"
                _add_problem(element, "failure", kind, "\n".join(p.text for p in result.problems))
    for number, error in enumerate(errors, 1):
        _add_problem(case("errors", f"error {number}", 0), "error", error.status, str(error))
    for element in (root, *suites.values()):
        for key, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error")):
            element.set(key, str(len(list(element.iter(tag)))))
        seconds = sum(float(each.attrib["time"]) for each in element.iter("testcase"))
        element.set("time", f"{seconds:.3f}")
    ElementTree.indent(root)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(ElementTree.tostring(root, "utf-8", xml_declaration=True) + b"\n")
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None


def _add_problem(case: ElementTree.Element, tag: str, kind: str, text: str) -> None:
    _element(case, tag, type=kind, message=text.partition("\n")[0]).text = _escaped(text)


def _element(parent: ElementTree.Element, tag: str, **attributes: str) -> ElementTree.Element:
    return ElementTree.SubElement(parent, tag, {k: _escaped(v) for k, v in attributes.items()})


def _escaped(text: str) -> str:
    return _NOT_IN_XML.sub(lambda match: ascii(match[0])[1:-1], text)

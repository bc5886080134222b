"""A report in JUnit's XML, which CI services show."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from xml.etree import ElementTree

from mentals.base.errors import MentalsError, UsageError
from mentals.testing.trials import Verdict

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def write_junit(
    path: Path, by_model: Mapping[str, Sequence[Verdict]], errors: Sequence[MentalsError]
) -> None:
    """`errors` kept tests from running. The model is "" where there is only the configured one."""
    root = ElementTree.Element("testsuites", name="mentals")
    suites: dict[str, ElementTree.Element] = {}

    def case(suite: str, name: str, seconds: float) -> ElementTree.Element:
        if suite not in suites:
            suites[suite] = _element(root, "testsuite", name=suite)
        return _element(
            suites[suite], "testcase", classname=suite, name=name, time=f"{seconds:.3f}"
        )

    for model, verdicts in by_model.items():
        for verdict in verdicts:
            name = verdict.test.name + (model and f" [{model}]")
            element = case(str(verdict.test.file), name, verdict.seconds)
            if verdict.faults:
                kind = "stale" if verdict.is_stale else "failed"
                _fault(element, "failure", kind, "\n".join(verdict.faults))
    for number, error in enumerate(errors, 1):
        _fault(case("errors", f"error {number}", 0), "error", error.status, str(error))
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


def _fault(case: ElementTree.Element, tag: str, kind: str, text: str) -> None:
    _element(case, tag, type=kind, message=text.partition("\n")[0]).text = _legal(text)


def _element(parent: ElementTree.Element, tag: str, **attributes: str) -> ElementTree.Element:
    return ElementTree.SubElement(parent, tag, {k: _legal(v) for k, v in attributes.items()})


def _legal(text: str) -> str:
    return _NOT_IN_XML.sub(lambda match: ascii(match[0])[1:-1], text)

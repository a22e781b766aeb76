"""A FHIR resource as plain JSON, and its codes and values in words."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

_SNOMED_TAG = re.compile(
    r" \((disorder|procedure|finding|qualifier value|body structure|situation|observable entity)\)$"
)
# mCODE lets these codes come with no display.
_WORDS = {
    "21908-9": "Clinical stage group",
    "21902-2": "Pathological stage group",
    "88040-1": "Response to cancer treatment",
    "89247-1": "ECOG performance status",
    "89243-0": "Karnofsky performance status",
    "29463-7": "Body weight",
    "8302-2": "Body height",
    "81247-9": "Genomics report",
    "48018-6": "Gene studied",
    "1217123003": "Radiotherapy course",
    "USCRS-33529": "Radiotherapy course",
}


class LeftOutError(Exception):
    """A resource cannot be shown at a safe time. The message is the reason, and is counted."""


def items(data: Any, paths: str) -> list[Any]:
    """All that stands at any of the dotted paths, with lists flattened as in FHIRPath."""
    found: list[Any] = []
    for path in paths.split():
        _collect(data, path, found)
    return found


def _collect(data: Any, path: str, found: list[Any]) -> None:
    if type(data) is list:
        for each in data:
            _collect(each, path, found)
    elif not path:
        if data is not None and data != "":
            found.append(data)
    elif type(data) is dict:
        key, _, rest = path.partition(".")
        if key in data:
            _collect(data[key], rest, found)


def first(data: Any, paths: str) -> str:
    return str(next(iter(items(data, paths)), ""))


@dataclass(frozen=True, eq=False)
class Resource:
    """`url` is its `fullUrl` in a bundle. Numbers are kept as text, so 2.50 keeps its digits."""

    data: dict[str, Any]
    file: Path
    url: str = ""
    container: "Resource | None" = None

    @cached_property
    def type(self) -> str:
        return first(self.data, "resourceType")

    @cached_property
    def id(self) -> str:
        return first(self.data, "id") or self.url.removeprefix("urn:uuid:").rpartition("/")[2]

    def names(self) -> set[str]:
        """Every reference that leads here."""
        names = {self.url, f"{self.type}/{self.id}", f"urn:uuid:{self.id}"} if self.id else set()
        for identifier in items(self.data, "identifier"):
            if value := first(identifier, "value"):
                keys = value, f"{first(identifier, 'system')}|{value}"
                names |= {f"{self.type}?identifier={key}" for key in keys}
        return names - {""}

    def codes(self, path: str) -> set[str]:
        return set(map(str, items(self.data, f"{path}.coding.code")))

    def words(self, paths: str) -> str:
        return ", ".join(dict.fromkeys(filter(None, map(concept, items(self.data, paths)))))


def concept(coded: Any) -> str:
    """A CodeableConcept or a Coding. A bare code keeps its system, which a model may know."""
    codings = items(coded, "coding") or [coded]
    if text := first(coded, "text"):
        return _SNOMED_TAG.sub("", text)
    if displays := [first(coding, "display") for coding in codings if first(coding, "display")]:
        # Codings of one system are a list, such as a panel's genes. Others are translations.
        listed = len({first(coding, "system") for coding in codings}) == 1
        return ", ".join(_SNOMED_TAG.sub("", each) for each in displays[: None if listed else 1])
    code, system = first(codings[0], "code"), first(codings[0], "system")
    known = "LOINC " if "loinc.org" in system else "SNOMED CT " if "snomed" in system else ""
    return _WORDS.get(code, known + code)


def value_of(data: dict[str, Any]) -> str:
    """`value[x]` of an observation, a component or an extension."""
    for key, value in data.items():
        match key:
            case "valueCodeableConcept" | "valueCoding":
                return concept(value)
            case "valueQuantity":
                return _quantity(value)
            case "valueRange":
                return _range(value)
            case "valueRatio":
                return " / ".join(map(_quantity, items(value, "numerator denominator")))
            case "valueBoolean":
                return "yes" if value else "no"
            case _ if key.startswith("value") and isinstance(value, str):
                return value
    return ""


def result_of(data: dict[str, Any]) -> str:
    """An observation's value with its flag and range, then each component on a line of its own."""
    remarks = [*map(concept, items(data, "interpretation"))]
    remarks += [
        f"reference {limits}"
        for each in items(data, "referenceRange")
        if (limits := _range(each) or first(each, "text"))
    ]
    said = " ".join(filter(None, [value_of(data), f"({'; '.join(remarks)})" if remarks else ""]))
    parts = [f"\n  {part}" for each in items(data, "component") if (part := result_of(each))]
    name = concept(data.get("code"))
    return f"{name}: {said}".rstrip() + "".join(parts) if said or parts else ""


def extensions(data: Any, name: str) -> Iterator[dict[str, Any]]:
    """Those whose URL holds `name`, each followed by its own parts."""
    for extension in items(data, "extension"):
        if name in first(extension, "url"):
            yield extension
            yield from extensions(extension, "")


def _quantity(quantity: Any) -> str:
    number = first(quantity, "comparator") + first(quantity, "value")
    return f"{number} {first(quantity, 'unit code')}".strip() if number else ""


def _range(limits: Any) -> str:
    low, high = _quantity(limits.get("low")), _quantity(limits.get("high"))
    return (
        f"{low} to {high}" if low and high else (low and f"from {low}") or (high and f"to {high}")
    )

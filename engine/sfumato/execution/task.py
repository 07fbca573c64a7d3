"""One node of a graph at one point of its sweep."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sfumato.contracts.component import Component
from sfumato.contracts.signatures import Port, Signature, signature_of


class Reference(NamedTuple):
    """A parameter whose value is a file or value of another task's result."""

    task: "Task"
    name: str


class Feed(NamedTuple):
    port: Port
    tasks: list["Task"]
    """None fill an optional port; several are collected from a sweep."""
    collected: tuple[str, ...] = ()
    output: str = ""
    """The name after the dot in ``step.name``."""


@dataclass(eq=False)
class Task:
    step: str
    use: str
    plugin: type[Component]
    component: Component | None
    """None until the references among ``parameters`` have values."""
    feeds: list[Feed] = field(default_factory=list)
    parameters: dict[str, Any] = field(default_factory=dict)
    point: dict[str, Any] = field(default_factory=dict)
    """The value of each axis of the sweep that it depends on."""

    @property
    def label(self) -> str:
        place = ", ".join(f"{axis}={value}" for axis, value in self.point.items())
        return f"{self.step}[{place}]" if place else self.step

    @property
    def signature(self) -> Signature:
        return signature_of(self.plugin)

    @property
    def references(self) -> dict[str, Reference]:
        return {name: value for name, value in self.parameters.items() if isinstance(value, Reference)}

    @property
    def needs(self) -> list["Task"]:
        fed = [task for feed in self.feeds for task in feed.tasks]
        return [*fed, *(reference.task for reference in self.references.values())]

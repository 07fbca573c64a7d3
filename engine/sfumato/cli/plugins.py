"""``sfumato plugins``."""

from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sfumato.cli.options import json_option, print_json, set_option

if TYPE_CHECKING:
    from sfumato.kit.checks.running import CheckOutcome

_KINDS = click.Choice(["detector", "fuzzy-system", "model", "optimizer", "recipe", "step", "task"])
_kind_option = click.option("--kind", type=_KINDS, help="Which is meant, if two kinds share the name.")


@click.group()
def plugins() -> None:
    """List, describe and check plugins, and start a new one."""


@plugins.command("list")
@click.option("--kind", type=_KINDS, help="Only this kind.")
@click.option("--load", is_flag=True, help="Also import each plugin, and exit with 1 if any is broken.")
@json_option
def list_plugins(kind: str | None, load: bool, as_json: bool) -> None:
    """List the plugins, and name those that are broken."""
    from sfumato.kit.descriptions import summary
    from sfumato.registry.registry import Registry

    registry = Registry()
    rows = [summary(entry) for entry in registry.entries(kind)]
    problems = registry.problems + (registry.load_failures(kind) if load else [])
    if as_json:
        print_json({"plugins": rows, "problems": [problem._asdict() for problem in problems]})
    else:
        _print_by_kind(rows)
        for source, cause in problems:
            click.echo(f"Broken: {source}: {cause}", err=True)
    if load and problems:
        raise SystemExit(1)


def _print_by_kind(rows: list[dict[str, Any]]) -> None:
    width = max((len(row["name"]) for row in rows), default=0)
    lines = []
    for kind, group in groupby(rows, lambda row: row["kind"]):
        lines.append(f"{kind}:\n")
        for row in group:
            origin = "" if row["distribution"] == "sfumato" else f" [{row['distribution']}]"
            lines.append(f"  {row['name']:{width}}  {row['summary'].removesuffix('.')}{origin}\n")
    click.echo("".join(lines), nl=False)


@plugins.command()
@click.argument("name")
@_kind_option
@json_option
def show(name: str, kind: str | None, as_json: bool) -> None:
    """Show a plugin's parameters, a rule base's file or a vocabulary's words."""
    import json

    from sfumato.kit.descriptions import details, type_in_words
    from sfumato.registry.registry import Registry

    found = details(Registry().find(name, kind))
    if as_json:
        print_json(found)
        return
    if "rules" in found:
        click.echo(found["rules"], nl=False)  # and nothing else, so that it can be saved and edited
        return
    click.echo(f"{name}: {found['kind']} from {found['distribution']} {found['version']}\n{found['summary']}")
    if found.get("description"):
        click.echo(f"\n{found['description']}")
    for table, words in found.get("words", {}).items():
        click.echo(f"\n{table}:\n" + click.wrap_text(", ".join(words), 100, "  ", "  "))
    for key, schema in found.get("parameters", {}).get("properties", {}).items():
        default = f"default {json.dumps(schema['default'])}" if "default" in schema else "required"
        click.echo(f"\n  {key} ({type_in_words(schema)}; {default})\n      {schema.get('description', '')}")


@plugins.command()
@click.argument("name")
@_kind_option
@set_option
@json_option
def check(name: str, kind: str | None, settings: dict[str, str], as_json: bool) -> None:
    """Check that a plugin keeps its contract, and exit with 1 if it does not."""
    from sfumato.kit.checks.running import Examination

    examination = Examination(name, settings, kind, None)
    outcomes = [outcome if as_json else _printed(outcome) for outcome in examination]
    statuses = [outcome.status for outcome in outcomes]
    counts = {status: statuses.count(status) for status in ("passed", "failed", "not run", "not applicable")}
    if as_json:
        checks = [outcome._asdict() for outcome in outcomes]
        about = {"name": name, "kind": examination.subject.entry.kind}
        print_json({**about, "ok": not counts["failed"], "counts": counts, "checks": checks})
    else:
        click.echo(f"{name}: {', '.join(f'{count} {status}' for status, count in counts.items() if count)}.")
    if counts["failed"]:
        raise SystemExit(1)


def _printed(outcome: "CheckOutcome") -> "CheckOutcome":
    status = f"{outcome.status:14}"
    if outcome.status == "failed":
        status = click.style(status.upper(), "red", bold=True)
    words = outcome.promise if outcome.status == "passed" else outcome.cause
    click.echo(f"{status}  {outcome.check:15}  {words}")
    if outcome.fix:
        click.echo(f"{'':33}Fix: {outcome.fix}")
    return outcome


@plugins.command()
@click.argument("kind", type=click.Choice([kind for kind in _KINDS.choices if kind != "recipe"], False))
@click.argument("folder", metavar="NAME", type=click.Path(path_type=Path))
@click.option("--cython", is_flag=True, help="Give a detector, a step or an optimizer a compiled kernel.")
@json_option
def new(kind: str, folder: Path, cython: bool, as_json: bool) -> None:
    """Write a package with a working plugin called NAME, and its tests, into the folder NAME."""
    import shlex

    from sfumato.kit.scaffold import write_package

    package = write_package(kind, folder, cython)
    if as_json:
        print_json(package._asdict())
        return
    # Without ./ and -e, pip would look for that name on PyPI.
    place = shlex.quote(
        click.format_filename(folder if folder.is_absolute() or not folder.name else f"./{folder}")
    )
    click.echo(
        f"Wrote the {kind} {package.name}; its code is in {click.format_filename(package.source)}. Next:"
    )
    click.echo(f"  pip install -e {place}\n  sfumato plugins check {package.name}")

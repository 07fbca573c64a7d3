"""The table of installed plugins. Building it imports declarations only, never implementations."""

import pkgutil
import re
from functools import cached_property
from typing import NamedTuple

import pluggy

from sfumato.errors import PluginError, UsageError, unknown
from sfumato.registry import hooks
from sfumato.registry.entry import Entry, describe_failure
from sfumato.registry.installed import Distribution, distributions

_ONE_PLUGIN = re.compile(r"v(\d+)\.([\w-]+)\.(.+)")
"""The name of an entry point that is itself a plugin: its contract version, its kind and its name."""


class Problem(NamedTuple):
    """A package whose declarations could not be read, or a name that two packages claim."""

    source: str
    cause: str


class Registry:
    def __init__(self) -> None:
        self._manager = pluggy.PluginManager("sfumato")
        self._manager.add_hookspecs(hooks)
        self._claims: dict[str, list[Entry]] = {}
        self._failures: list[Problem] = []
        # pluggy's own loader would stop at the first broken package.
        for owner in distributions():
            for point, target in owner.entry_points:
                try:
                    for entry in self._of_entry_point(point, target, owner):
                        self._claims.setdefault(_key(entry.plugin.name, entry.kind), []).append(entry)
                except (Exception, SystemExit) as error:
                    self._failures.append(Problem(f"{owner.name} ({target})", describe_failure(error)))

    def _of_entry_point(self, point: str, target: str, owner: Distribution) -> list[Entry]:
        if not (parts := _ONE_PLUGIN.fullmatch(point)):
            return self._declared(pkgutil.resolve_name(target), owner.name, owner.version)
        plugin = hooks.Plugin(parts[3], target, owner.summary, contract=int(parts[1]))
        entry = Entry(parts[2], plugin, owner.name, owner.version)
        if entry.kind not in hooks.HOOK_OF_KIND:
            entry.check_contract()
            raise PluginError(unknown("kind of plugin", entry.kind, hooks.HOOK_OF_KIND))
        return [entry]

    def _declared(self, declarations: object, distribution: str, version: str) -> list[Entry]:
        """The plugins of a module or object that implements the hooks."""
        try:
            self._manager.register(declarations, name=f"{distribution}:{id(declarations)}")
            self._manager.check_pending()
            entries = [
                Entry(kind, plugin, distribution, version)
                for kind, hook in hooks.HOOK_OF_KIND.items()
                for plugins in getattr(self._manager.hook, hook)()
                for plugin in plugins
            ]
        finally:
            # Hooks are called one package at a time, so that a failure has one owner.
            self._manager.unregister(declarations)
        for entry in entries:
            if not isinstance(entry.plugin, hooks.Plugin):
                raise PluginError(f"a hook must return sfumato.Plugin objects, not {entry.plugin!r}")
        return entries

    def add(self, plugins: object, distribution: str, version: str, name: str | None = None) -> None:
        """Add all or none. Each replaces its owner's earlier one, as when a notebook's cell runs again."""
        from sfumato.registry.unpackaged import entry_for

        single = entry_for(plugins, name, distribution, version)
        if not (entries := [single] if single else self._declared(plugins, distribution, version)):
            raise UsageError(
                f"{plugins!r} is no plugin; register a subclass of Detector, Step, Model, Task or Optimizer, "
                "a Vocabulary, a file, or an object whose hooks are marked with sfumato.hookimpl"
            )
        changed: dict[str, list[Entry]] = {}
        for entry in entries:
            key = _key(entry.plugin.name, entry.kind)
            earlier = [e for e in self._claims.get(key, []) if not _succeeds(entry, e)]
            (claims := changed.setdefault(key, earlier)).append(entry._replace(installed=False))
            if _contested(claims):
                raise PluginError(_conflict(claims))
        self._claims |= changed
        self.__dict__.pop("_by_role", None)

    def entries(self, kind: str | None = None) -> list[Entry]:
        """The usable plugins, by kind and then in order of declaration."""
        usable = [entry for claims in self._claims.values() if not _contested(claims) for entry in claims]
        return sorted((e for e in usable if kind in (None, e.kind)), key=lambda entry: entry.kind)

    @property
    def problems(self) -> list[Problem]:
        contested = [Problem(name, _conflict(c)) for name, c in self._claims.items() if _contested(c)]
        return self._failures + contested

    def load_failures(self, kind: str | None = None) -> list[Problem]:
        """Import every plugin, and return the causes of those that fail."""
        failures = []
        for entry in self.entries(kind):
            try:
                entry.load()
            except PluginError as error:
                failures.append(Problem(entry.plugin.name, str(error)))
        return failures

    def __contains__(self, name: str) -> bool:
        return name in self._claims

    def kinds_of(self, name: str) -> list[str]:
        return [entry.kind for entry in self._claims.get(name, [])]

    def filling(self, role: hooks.Role) -> Entry:
        """The plugin that has declared a role. No other package takes one from Sfumato's own."""
        if role not in self._by_role:
            raise PluginError(f"no installed plugin is the {role}; install Sfumato again")
        return self._by_role[role]

    @cached_property
    def _by_role(self) -> dict[str, Entry]:
        entries = [entry for claims in self._claims.values() for entry in claims]
        own_last = sorted(entries, key=lambda entry: entry.distribution == "sfumato")
        return {role: entry for entry in own_last for role in entry.plugin.roles}

    def find(self, name: str, kind: str | None = None) -> Entry:
        claims = self._claims.get(_key(name, kind))
        if kind is None:
            claims = claims or self._claims.get(_key(name, "task"))
        if not claims:
            known = (entry.plugin.name for entry in self.entries(kind))
            listing = "sfumato plugins list" + (f" --kind {kind}" if kind else "")
            message = unknown(kind or "plugin", name, known, listing)
            broken = "; ".join(f"{source}: {cause}" for source, cause in self._failures)
            raise UsageError(
                f"{message}\nIt may be in a package that failed to load: {broken}" if broken else message
            )
        if _contested(claims):
            raise PluginError(_conflict(claims))
        entry = max(claims, key=lambda claim: claim.kind == (kind or "detector"))
        if kind not in (None, entry.kind):
            raise UsageError(f"{name!r} is a plugin of kind {entry.kind}, but a {kind} is needed here")
        return entry


def _key(name: str, kind: str | None) -> str:
    """Tasks have names of their own, since nothing that takes a task also takes another kind."""
    return f"task {name}" if kind == "task" else name


def _contested(claims: list[Entry]) -> bool:
    """A package may name a trained detector after its model. The bare name then means the detector."""
    if len(claims) < 2:
        return False
    kinds, owners = sorted(entry.kind for entry in claims), {entry.distribution for entry in claims}
    return kinds != ["detector", "model"] or len(owners) > 1


def _succeeds(new: Entry, old: Entry) -> bool:
    return new.distribution == old.distribution and (new.kind == old.kind or _contested([old, new]))


def _conflict(claims: list[Entry]) -> str:
    owners = " and ".join(sorted(entry.distribution for entry in claims))
    return f"the plugin name {claims[0].plugin.name!r} is declared by {owners}; uninstall or rename one"

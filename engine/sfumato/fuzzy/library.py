"""The installed plugins as a fuzzy system needs them: their words, and their rule bases by name."""

import os
from collections.abc import Mapping
from contextlib import suppress
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sfumato.errors import PluginError, UsageError
from sfumato.fuzzy import formats
from sfumato.registry.registry import Registry

if TYPE_CHECKING:
    from sfumato.fuzzy.system import FuzzySystem
    from sfumato.fuzzy.vocabulary import Vocabulary


class Library:
    """Owns a registry. An ``Engine`` makes and runs the plugins of one library."""

    def __init__(self) -> None:
        self._parsed_system = lru_cache(32)(formats.parse_system)

    @cached_property
    def registry(self) -> Registry:
        return Registry()

    def add(self, plugin: object, distribution: str, version: str, name: str | None) -> None:
        self.registry.add(plugin, distribution, version, name)
        self.__dict__.pop("vocabulary", None)

    @cached_property
    def vocabulary(self) -> "Vocabulary":
        """The words of every installed vocabulary that loads."""
        from sfumato.fuzzy.vocabulary import Vocabulary

        found = []
        for entry in self.registry.entries("fuzzy-system"):
            with suppress(PluginError):  # `sfumato plugins list --load` gives the cause
                if not entry.is_file:
                    found.append((entry.plugin.name, entry.load()))
        return Vocabulary.union(found)

    def fuzzy_system(self, source: str | os.PathLike[str]) -> "FuzzySystem":
        """The installed rule base of that name, or the system in that file or in those lines of YAML."""
        name = os.fspath(source)
        if "\n" in name:
            return self._parsed_system(Path("rules.yaml"), name, self.vocabulary)
        if f"{name}-rules" in self.registry and "fuzzy-system" not in self.registry.kinds_of(name):
            name += "-rules"
        name, block = formats.split_block(name)
        path = Path(name) if self.names_a_file(name) else self.registry.find(name, "fuzzy-system").load()
        if not isinstance(path, Path):
            raise UsageError(f"{name!r} is a vocabulary, not a rule base")
        return self._parsed_system(path, formats.read_text(path), self.vocabulary, block)

    def names_rules(self, name: str) -> bool:
        """Whether this is an installed rule base, a rule file, or the text of one."""
        if name in self.registry:
            return self.registry.kinds_of(name) == ["fuzzy-system"]
        return "\n" in name or Path(formats.split_block(name)[0]).suffix.lower() in formats.MODULE_OF_SUFFIX

    def needs_step(self, name: str, parameters: Mapping[str, Any]) -> bool:
        """Whether this names rules that are to take or give more than a detector does."""
        if not self.names_rules(name):
            return False
        binding = self.fuzzy_system(name).binding
        return bool((binding and binding.gives) or parameters.keys() & {"gives", "inputs"})

    def names_a_file(self, name: str) -> bool:
        if "\n" in name or name in self.registry:
            return False
        return Path(name).suffix != "" or Path(name).name != name


@cache
def default_library() -> Library:
    """That of the default engine."""
    return Library()

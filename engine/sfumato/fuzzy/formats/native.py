"""Sfumato's own rule file: YAML with terms as expressions and rules as sentences."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from typing import Any, get_args

import numpy as np
import yaml

from sfumato.errors import unknown
from sfumato.fuzzy.binding import features_by_name, with_periods
from sfumato.fuzzy.expressions import Call, Expression, Name, format_expression, parse_expression, parts_of
from sfumato.fuzzy.parts import (
    GENERAL,
    MAX_SMOOTHING,
    WORDS,
    Binding,
    Gives,
    Input,
    Output,
    RuleBlock,
    Term,
    Variable,
)
from sfumato.fuzzy.rules import Rule, parse_rule
from sfumato.fuzzy.syntax import DefinitionError, at
from sfumato.fuzzy.system import FuzzySystem
from sfumato.fuzzy.vocabulary import Vocabulary, normal
from sfumato.located_yaml import YamlError, line_of, read_yaml

VERSION = 2
"""It adds ``hold``. A file that does not use that is written as version 1."""

_OPERATORS = ("conjunction", "disjunction", "implication")
_BLOCK_KEYS = (*_OPERATORS, "activation", "rules")
_SYSTEM_KEYS = ("version", "name", "constants", "inputs", "outputs", *_BLOCK_KEYS, "blocks", "detector")
_VARIABLE_KEYS = ("range", "terms", "clamp")


def read(text: str, vocabulary: Vocabulary) -> FuzzySystem:
    try:
        # What the file lacks as a whole is reported at its top.
        with at(1):
            return from_definition(read_yaml(text), vocabulary)
    except YamlError as error:
        raise DefinitionError(str(error), error.line) from None


def from_definition(definition: Any, vocabulary: Vocabulary) -> FuzzySystem:
    # A newer file may have keys that this version lacks, so its version is looked at first.
    version = _mapping(definition, "a rule file").get("version", VERSION)
    if _number(version, "version") not in range(1, VERSION + 1):
        cause = f"this rule file has format version {version}, and this Sfumato reads up to version {VERSION}"
        raise DefinitionError(f"{cause}; upgrade Sfumato", line_of(version))
    keys = _keys(definition, "a rule file", _SYSTEM_KEYS)
    shared = {key: keys[key] for key in _BLOCK_KEYS if key in keys}
    if ("rules" in keys) == ("blocks" in keys):
        raise DefinitionError("a system needs either 'rules' or 'blocks'")
    blocks = [_keys(b, "a block", ("name", *_BLOCK_KEYS)) for b in _list(keys.get("blocks", [{}]), "blocks")]
    variables = {kind: _mapping(keys.get(kind), kind) for kind in ("inputs", "outputs")}
    names = {*variables["inputs"], *variables["outputs"], *_mapping(keys.get("constants", {}), "constants")}
    inputs = tuple(_input(name, value) for name, value in variables["inputs"].items())
    binding = read_binding(keys["detector"]) if "detector" in keys else None
    with_inputs = partial(
        FuzzySystem,
        outputs=tuple(
            _output(name, value, names, vocabulary) for name, value in variables["outputs"].items()
        ),
        blocks=tuple(_block(shared | block) for block in blocks),
        name=_text(keys.get("name", ""), "name"),
        constants=tuple(
            (str(name), _number(value, name)) for name, value in keys.get("constants", {}).items()
        ),
        binding=binding,
        vocabulary=vocabulary,
    )
    if binding and binding.features:
        return with_inputs(with_periods(inputs, binding.features, vocabulary))
    try:
        return with_inputs(inputs)
    except DefinitionError:
        # A name alone makes an input go round only if its terms need that, as triangle(340, 0, 20) does.
        named = features_by_name(vocabulary, [v.name for v in inputs if v.value is None])
        circular = inputs
        with suppress(DefinitionError):
            circular = with_periods(inputs, named, vocabulary)
        if circular == inputs:
            raise
    return with_inputs(circular)


def _variable(name: str, keys: dict[str, Any]) -> dict[str, Any]:
    bounds = _list(keys.get("range", [-math.inf, math.inf]), "range")
    if len(bounds) != 2:
        raise DefinitionError("range must be [low, high]", line_of(bounds))
    terms = []
    for term, text in _mapping(keys.get("terms", {}), "terms").items():
        with at(line_of(term), f"term {term!r}"):
            terms.append(Term(str(term), _expression(text), line_of(term)))
    return {
        "name": str(name),
        "range": tuple(_number(bound, "range") for bound in bounds),
        "terms": tuple(terms),
        "clamp": _flag(keys.get("clamp", False), "clamp"),
        "line": line_of(name),
    }


def _input(name: str, definition: Any) -> Input:
    with at(line_of(name), f"input {name!r}"):
        keys = _keys(definition or {}, "an input", (*_VARIABLE_KEYS, "value", "period"))
        value = _expression(keys["value"]) if "value" in keys else None
        return Input(**_variable(name, keys), value=value, period=_number(keys.get("period", 0), "period"))


def _output(name: str, definition: Any, names: set[str], vocabulary: Vocabulary) -> Output:
    with at(line_of(name), f"output {name!r}"):
        keys = _keys(
            definition,
            "an output",
            (*_VARIABLE_KEYS, "defuzzifier", "aggregation", "default", "resolution", "hold"),
        )
        if isinstance(keys.get("terms"), list | tuple):
            return _output_of_words(name, keys)
        if _word(keys.get("defuzzifier", ""), "defuzzifier") == WORDS:
            raise DefinitionError("for an output of words, list them, as in terms: [ripe, unripe]")
        variable = _variable(name, keys)
        parts = [part for term in variable["terms"] for part in parts_of(term.expression)]
        shaped = ("x" not in names and Name("x") in parts) or any(
            isinstance(part, Call) and part.function in vocabulary.shapes for part in parts
        )
        default = _number(keys.get("default", math.nan), "default")
        return Output(
            **variable,
            defuzzifier=_word(
                keys.get("defuzzifier", "centroid" if shaped else "weighted_average"), "defuzzifier"
            ),
            aggregation=_word(keys["aggregation"], "aggregation") if "aggregation" in keys else None,
            default=None if math.isnan(default) else default,
            resolution=int(
                np.clip(np.nan_to_num(_number(keys.get("resolution", 0), "resolution")), -1, 2**31)
            ),
            hold=_flag(keys.get("hold", False), "hold"),
        )


def _output_of_words(name: str, keys: dict[str, Any]) -> Output:
    _keys(keys, "an output of words", ("terms", "default", "aggregation", "hold"))
    words = [_text(word, "a word") for word in keys["terms"]]
    default = keys.get("default")
    if default is not None and default not in words:
        raise DefinitionError(f"its default {default!r} must be one of its terms", line_of(default))
    return Output(
        str(name),
        (-math.inf, math.inf),
        tuple(Term(word, float(number), line_of(name)) for number, word in enumerate(words, 1)),
        line=line_of(name),
        defuzzifier=WORDS,
        aggregation=_word(keys.get("aggregation", "maximum"), "aggregation"),
        default=None if default is None else words.index(default) + 1.0,
        hold=_flag(keys.get("hold", False), "hold"),
    )


def _block(keys: dict[str, Any]) -> RuleBlock:
    activation = _expression(keys.get("activation", "general"))
    if isinstance(activation, Name):
        activation = Call(activation.name.lower(), ())
    if not isinstance(activation, Call):
        raise DefinitionError(
            "activation must be a name such as general, or highest(2)", line_of(keys["activation"])
        )
    return RuleBlock(
        _rules(keys.get("rules", [])),
        **{key: _word(keys[key], key) for key in _OPERATORS if key in keys},
        activation=activation,
        name=_text(keys.get("name", ""), "name"),
        line=line_of(keys.get("activation")) or next(filter(None, map(line_of, keys.values())), None),
    )


def _rules(sentences: Any) -> tuple[Rule, ...]:
    if isinstance(sentences, str):
        first = line_of(sentences)
        numbered = [(text, first and first + offset) for offset, text in enumerate(sentences.splitlines())]
    else:
        numbered = [(_text(text, "a rule"), line_of(text)) for text in _list(sentences, "rules") if text]
    rules = []
    for text, line in numbered:
        if text.strip() and not text.lstrip().startswith("#"):
            with at(line, "" if line else f"rule {text.strip()!r}"):
                rules.append(parse_rule(text, line))
    return tuple(rules)


def read_binding(definition: Any) -> Binding:
    keys = _keys(definition, "detector", ("features", "adapt", "smoothing", "gives", "masks"))
    features = tuple(_word(feature, "a feature") for feature in _list(keys.get("features", []), "features"))
    if not 0 <= (smoothing := _number(keys.get("smoothing", 0), "smoothing")) <= MAX_SMOOTHING:
        raise DefinitionError(
            f"smoothing must be from 0 to {MAX_SMOOTHING:g} pixels", line_of(keys["smoothing"])
        )
    gives: Any = _word(keys["gives"], "gives") if "gives" in keys else None
    if gives not in (None, *get_args(Gives)):
        raise DefinitionError(f"gives must be one of {', '.join(get_args(Gives))}", line_of(keys["gives"]))
    masks = _text(keys["masks"], "masks") if "masks" in keys else None
    return Binding(features, _flag(keys.get("adapt", False), "adapt"), smoothing, gives, masks)


def _mapping(value: Any, what: str) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        raise DefinitionError(f"{what} must be a mapping of names to values", line_of(value))
    return value


def _keys(value: Any, what: str, allowed: Sequence[str]) -> dict[str, Any]:
    """The keys that have values, checked and in lower case."""
    keys = {}
    for key, item in _mapping(value, what).items():
        if str(key).lower() not in allowed:
            raise DefinitionError(unknown("key", str(key), allowed), line_of(key))
        if str(key).lower() in keys:
            raise DefinitionError(f"the key {key!r} is given twice", line_of(key))
        if item is not None:
            keys[key if key in allowed else key.lower()] = item
    return keys


def _list(value: Any, what: str) -> list[Any]:
    if not isinstance(value, list | tuple | np.ndarray):
        raise DefinitionError(f"{what} must be a list", line_of(value))
    return list(value)


def _text(value: Any, what: str) -> str:
    if not isinstance(value, str):
        raise DefinitionError(f"{what} must be text", line_of(value))
    return str(value)


def _word(value: Any, what: str) -> str:
    return normal(_text(value, what))


def _number(value: Any, what: str) -> float:
    try:
        # YAML writes infinity as .inf.
        return float(
            value.lower().replace(".inf", "inf").replace(".nan", "nan") if isinstance(value, str) else value
        )
    except (TypeError, ValueError):
        raise DefinitionError(
            f"{what} must be a number, not {value!r}", line_of(value) or line_of(what)
        ) from None


def _flag(value: Any, what: str) -> bool:
    if str(value).lower() not in ("true", "false", "yes", "no"):
        raise DefinitionError(f"{what} must be true or false, not {value!r}", line_of(value))
    return str(value).lower() in ("true", "yes")


def _expression(value: Any) -> Expression:
    if not isinstance(value, str | int | float | np.number):
        raise DefinitionError("expected an expression such as triangle(0, 5, 10)", line_of(value))
    try:
        with at(line_of(value)):
            return parse_expression(value) if isinstance(value, str) else float(value)
    except DefinitionError as error:
        cut = isinstance(value, str) and value.count("(") > value.count(")") and "," not in value
        raise DefinitionError(
            f"{error}{'; inside { }, put it in quotes' if cut else ''}", error.line
        ) from None


def write(system: FuzzySystem) -> str:
    blocks = [_block_definition(block) for block in system.blocks]
    binding = system.binding
    definition = {
        "version": VERSION if system.held else 1,
        "name": system.name or None,
        "constants": dict(system.constants) or None,
        "inputs": {variable.name: _variable_definition(variable) for variable in system.inputs},
        "outputs": {variable.name: _variable_definition(variable) for variable in system.outputs},
        **(blocks[0] if len(blocks) == 1 and not system.blocks[0].name else {"blocks": blocks}),
        "detector": binding and _binding_definition(binding),
    }
    return yaml.dump(_present(definition), Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=2**30)


def _binding_definition(binding: Binding) -> dict[str, Any]:
    keys = asdict(binding) | {"features": binding.features or None, "smoothing": binding.smoothing or None}
    return _present(keys)


def _variable_definition(variable: Variable) -> dict[str, Any]:
    if isinstance(variable, Output) and variable.defuzzifier == WORDS:
        words = tuple(term.name for term in variable.terms)
        default = variable.default and words[int(variable.default) - 1]
        aggregation = None if variable.aggregation == "maximum" else variable.aggregation
        return _present(
            {"terms": words, "default": default, "aggregation": aggregation, "hold": variable.hold or None}
        )
    definition: dict[str, Any] = {"range": variable.range, "clamp": variable.clamp or None}
    if isinstance(variable, Input) and variable.value is not None:
        definition["value"] = format_expression(variable.value)
    if isinstance(variable, Input) and variable.period:
        definition["period"] = variable.period
    if isinstance(variable, Output):
        definition |= {key: getattr(variable, key) for key in ("defuzzifier", "aggregation", "default")}
        definition["resolution"] = variable.resolution or None
        definition["hold"] = variable.hold or None
    terms = {
        t.name: t.expression if isinstance(t.expression, float) else format_expression(t.expression)
        for t in variable.terms
    }
    return _present(definition | {"terms": terms})


def _block_definition(block: RuleBlock) -> dict[str, Any]:
    usual = RuleBlock(())
    operators = {key: getattr(block, key) for key in _OPERATORS if getattr(block, key) != getattr(usual, key)}
    activation = None if block.activation == GENERAL else format_expression(block.activation)
    return _present(
        {"name": block.name or None, **operators, "activation": activation, "rules": [*map(str, block.rules)]}
    )


def _present(definition: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in definition.items() if value is not None}


class _Dumper(yaml.SafeDumper):
    """Tuples on one line, whole numbers without a point, and no anchors."""

    def ignore_aliases(self, data: Any) -> bool:
        return True


def _represent_float(dumper: yaml.SafeDumper, value: float) -> yaml.Node:
    whole = float(value).is_integer() and abs(value) < 1e15
    return dumper.represent_int(int(value)) if whole else dumper.represent_float(float(value))


_Dumper.add_representer(
    tuple, lambda d, items: d.represent_sequence("tag:yaml.org,2002:seq", items, flow_style=True)
)
_Dumper.add_representer(float, _represent_float)
_Dumper.add_multi_representer(float, _represent_float)

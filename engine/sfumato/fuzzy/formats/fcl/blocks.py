"""The outline of an .fcl file, as blocks of statements with no comments, and the reading of a RULEBLOCK."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import NamedTuple

from sfumato.errors import unknown
from sfumato.fuzzy.formats import fields
from sfumato.fuzzy.formats.spellings import DUAL_S_NORMS, FUZZYLITE_FCL, STANDARD_FCL, Spellings
from sfumato.fuzzy.parts import RuleBlock
from sfumato.fuzzy.rules import Rule, parse_rule
from sfumato.fuzzy.syntax import DefinitionError, at

NAME = r"[^\s:;(),=]++"

_COMMENT = re.compile(r"\(\*.*?(?:\*\)|\Z)|/\*.*?(?:\*/|\Z)|(?://|#)[^\n]*", re.DOTALL)
# The standard has no range for an input, so by custom it follows the declaration in a comment.
_RANGE_COMMENT = re.compile(r"\(\*\s*+(RANGE\s*+\([-+.\se0-9]{4,80}\))\s*+\*\)", re.IGNORECASE)
_SPACE = re.compile(r"[\s;]*+")
_KINDS = "VAR_INPUT|VAR_OUTPUT|VAR|FUZZIFY|DEFUZZIFY|RULEBLOCK|OPTIONS?"
_ITEMS = "TERM|RULE|AND|OR|ACT|ACCUM?|METHOD|DEFAULT|RANGE|ENABLED|LOCK"
_FUNCTION_BLOCK = re.compile(rf"FUNCTION_BLOCK\b((?:(?!\b(?:{_KINDS})\b)[^\n])*+)", re.IGNORECASE)
_FUNCTION_BLOCK_END = re.compile(r"END_FUNCTION_BLOCK\b", re.IGNORECASE)
_LONE_NAME = re.compile(rf"(?!(?:{_KINDS}|END_FUNCTION_BLOCK)\b){NAME}", re.IGNORECASE)
_OPENING = re.compile(rf"({_KINDS})\b", re.IGNORECASE)
_VARIABLE_NAME = re.compile(NAME)
_BLOCK_NAME = re.compile(
    rf"(?:(?!END_RULEBLOCK\b|(?:{_ITEMS})\s*+:|RULE\s++{NAME}\s*+:){NAME}[ \t]*+)*+", re.I
)
_END = r"\bEND_(?:VAR|FUZZIFY|DEFUZZIFY|RULEBLOCK|OPTIONS?|FUNCTION_BLOCK)\b"
# fuzzylite ends a rule with its line, and the others with a semicolon.
_STATEMENT_END = re.compile(
    rf";|{_END}|\n(?=[ \t]*+(?:(?:RULE|TERM)[ \t]++{NAME}[ \t]*+:|(?:{_ITEMS})[ \t]*+:))|\Z", re.I
)


class Statement(NamedTuple):
    text: str
    line: int


class Block(NamedTuple):
    kind: str
    name: str
    line: int
    statements: list[Statement]


class _Cursor:
    def __init__(self, text: str) -> None:
        self._text, self._position, self.line = text, 0, 1
        self._move(0)

    def _move(self, position: int) -> None:
        space = _SPACE.match(self._text, position)
        position = space.end() if space else position
        if position < len(self._text):
            self.line += self._text.count("\n", self._position, position)
        self._position = position

    def take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self._text, self._position):
            self._move(found.end())
        return found

    def expect(self, pattern: re.Pattern[str], wanted: str) -> re.Match[str]:
        if found := self.take(pattern):
            return found
        raise self.unexpected(wanted)

    def unexpected(self, wanted: str) -> DefinitionError:
        ahead = self._text[self._position :][:40].partition("\n")[0].strip()
        return DefinitionError(f"expected {wanted}, found {repr(ahead) if ahead else 'the end'}", self.line)

    def statement(self) -> Statement:
        end = _STATEMENT_END.search(self._text, self._position)
        assert end
        statement = Statement(" ".join(self._text[self._position : end.start()].split()), self.line)
        self._move(end.start())
        return statement

    @property
    def at_end(self) -> bool:
        return self._position >= len(self._text)


def split_blocks(text: str, wanted: str | None = None) -> tuple[str, list[Block]]:
    """The name of the ``wanted`` function block or of the only one, and the blocks in it."""
    cursor = _Cursor(_COMMENT.sub(_uncommented, text))
    found = [_function_block(cursor, "FUNCTION_BLOCK")]
    while not cursor.at_end:
        found.append(_function_block(cursor, "nothing after END_FUNCTION_BLOCK"))
    names = [name for name, _, _ in found]
    chosen = [one for one in found if wanted is None or one[0].casefold() == wanted.casefold()]
    if not chosen:
        raise DefinitionError(unknown("function block", str(wanted), names))
    if len(chosen) > 1:
        cause = (
            f"there are several function blocks ({', '.join(names)}); choose one, as in FILE.fcl:{names[0]}"
            if wanted is None
            else f"the function block {wanted!r} is defined twice; rename one"
        )
        raise DefinitionError(cause, chosen[1][1])
    name, _, blocks = chosen[0]
    return name, blocks


def _function_block(cursor: _Cursor, expected: str) -> tuple[str, int, list[Block]]:
    """Its name, its line and its blocks."""
    line = cursor.line
    name = cursor.expect(_FUNCTION_BLOCK, expected)[1].strip()
    if not name and (below := cursor.take(_LONE_NAME)):
        name = below[0]
    blocks = []
    while not cursor.take(_FUNCTION_BLOCK_END):
        blocks.append(_block(cursor))
    return name, line, blocks


def _uncommented(comment: re.Match[str]) -> str:
    declared = _RANGE_COMMENT.fullmatch(comment[0])
    follows_declaration = re.search(
        r"REAL\s*;[ \t]*\Z", comment.string[max(comment.start() - 80, 0) : comment.start()], re.I
    )
    return f"{declared[1]};" if declared and follows_declaration else " " + "\n" * comment[0].count("\n")


def _block(cursor: _Cursor) -> Block:
    line = cursor.line
    kind = cursor.expect(_OPENING, "a block such as FUZZIFY, or END_FUNCTION_BLOCK")[1].upper()
    name = ""
    if kind.endswith("FUZZIFY"):
        name = cursor.expect(_VARIABLE_NAME, "a variable's name")[0]
    elif kind == "RULEBLOCK":
        name = cursor.expect(_BLOCK_NAME, "a name")[0].strip()
    closing = f"END_{'VAR' if kind.startswith('VAR') else kind}"
    statements = []
    while not cursor.take(re.compile(rf"{closing}\b", re.IGNORECASE)):
        statements.append(cursor.statement())
        if not statements[-1].text:
            raise cursor.unexpected(closing)
    return Block(kind, name, line, statements)


_RULE = re.compile(r"RULE\b[^:]*+: ?(.*)", re.IGNORECASE)
_SETTING = re.compile(r"(\w++) ?:?=? ?(.*)")
_WEIGHT = re.compile(r"(?<=[ )])WITH ([^\s,]++) ?(?:,|$)", re.IGNORECASE)
_THEN = re.compile(r"(?<=[ )])THEN(?=[ (])", re.IGNORECASE)
_JOINT = re.compile(r"[()]|(?<=[ )])(?:AND|OR)(?=[ (])", re.IGNORECASE)
_MAX_WEIGHTED_CONCLUSIONS = 100
_KEYS = ("AND", "OR", "ACT", "ACCU", "ENABLED", "RULE")


def setting(text: str) -> tuple[str, str]:
    """The key, in capitals, and the value of ``KEY : value`` or ``KEY := value``."""
    parts = _SETTING.fullmatch(text)
    key, value = (parts[1].upper(), parts[2]) if parts else (text, "")
    return "ACCU" if key == "ACCUM" else key, value


def word(table: str, name: str) -> str:
    """Our word for a name from either dialect; none means one thing in one and another in the other."""
    extended: Spellings = getattr(FUZZYLITE_FCL, table)
    return (extended if name in extended else getattr(STANDARD_FCL, table)).read(name)


def norm(table: str, name: str) -> str | None:
    return None if name.upper() in ("", "NONE") else word(table, name)


def check_said_once(block: Block, keys: Collection[str]) -> None:
    first: dict[str, tuple[str, int]] = {}
    for text, line in block.statements:
        key, value = setting(text)
        if key in keys and first.setdefault(key, (value.upper(), line))[0] != value.upper():
            raise DefinitionError(f"{key} is set on line {first[key][1]} and on line {line}; keep one", line)


def read_rule_block(
    block: Block, constants: Mapping[str, float], by_fuzzylite: bool
) -> tuple[RuleBlock, str | None]:
    """The block, and the accumulation that it names."""
    check_said_once(block, ("AND", "OR", "ACT", "ACCU"))
    norms: dict[str, str | None] = {}
    rules: list[Rule] = []
    enabled = True
    for text, line in block.statements:
        with at(line):
            key, value = setting(text)
            if rule := _RULE.fullmatch(text):
                rules += _rules(rule[1], line, constants)
                if not by_fuzzylite:
                    _check_brackets(rule[1])
            elif key in ("AND", "OR", "ACT", "ACCU"):
                norms[key] = norm("t_norms" if key in ("AND", "ACT") else "s_norms", value)
            elif key == "ENABLED":
                enabled = fields.flag(value)
            else:
                raise DefinitionError(
                    "expected RULE 1 : IF ..." if key == "RULE" else unknown("key", key[:40], _KEYS)
                )
    # The standard pairs the two by De Morgan's laws, so one of them is enough.
    conjunction = norms.get("AND") or {s: t for t, s in DUAL_S_NORMS.items()}.get(
        norms.get("OR") or "", "minimum"
    )
    disjunction = norms.get("OR") or DUAL_S_NORMS[conjunction]
    implication = norms.get("ACT") or "minimum"
    kept = tuple(rules) if enabled else ()
    return RuleBlock(
        kept, conjunction, disjunction, implication, name=block.name, line=block.line
    ), norms.get("ACCU")


def _check_brackets(rule: str) -> None:
    """In ``a OR b AND c`` the standard takes AND first, and jFuzzyLogic reads from the left."""
    condition = _THEN.split(rule)[0][len("IF") :].strip()
    joints = list(_JOINT.finditer(condition))
    # For each open bracket: where its content starts, and where its last OR ends.
    levels = [[0, 0]]
    for number, joint in enumerate(joints):
        start, after_or = levels[-1]
        if joint[0] == "(":
            levels.append([joint.end(), 0])
        elif joint[0] == ")":
            levels.pop()
        elif joint[0].upper() == "OR":
            levels[-1][1] = joint.end()
        elif after_or:
            end = _end_of_conjunction(joints[number:], len(condition))
            standard, leftward = (
                _bracketed(condition, after_or, end),
                _bracketed(condition, start, joint.start()),
            )
            raise DefinitionError(
                "tools differ on whether AND binds tighter than an OR before it; add brackets, either\n"
                f"IF {standard}  or  IF {leftward}"
            )


def _end_of_conjunction(joints: list[re.Match[str]], end: int) -> int:
    depth = 0
    for joint in joints:
        if depth == 0 and joint[0].upper() in (")", "OR"):
            return joint.start()
        depth += {"(": 1, ")": -1}.get(joint[0], 0)
    return end


def _bracketed(text: str, start: int, end: int) -> str:
    return f"{text[:start]} ({text[start:end].strip()}) {text[end:]}".strip()


def _rules(text: str, line: int, constants: Mapping[str, float]) -> list[Rule]:
    """One rule or, if its conclusions have weights of their own, one for each conclusion."""
    then = _THEN.search(text)
    weights = list(_WEIGHT.finditer(text, then.end())) if then else []
    if not then or not weights:
        return [parse_rule(text, line)]
    condition, consequent = text[: then.end()], text[then.end() :]
    if len(weights) == 1 and weights[0].end() == len(text):
        name = weights[0][1]
        if not fields.is_number(name) and name not in constants:
            raise DefinitionError(
                f"a weight must be a number or a VAR with an initial value, not {name[:40]!r}"
            )
        weight = constants[name] if name in constants else fields.number(name)
        return [replace(parse_rule(text[: weights[0].start()], line), weight=weight)]
    if consequent.count(",") >= _MAX_WEIGHTED_CONCLUSIONS:
        raise DefinitionError(f"a rule can weight at most {_MAX_WEIGHTED_CONCLUSIONS} conclusions one by one")
    if "," not in consequent:
        return [parse_rule(text, line)]
    return [
        rule
        for part in consequent.split(",")
        for rule in _rules(f"{condition} {part.strip()}", line, constants)
    ]

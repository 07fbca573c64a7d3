"""What the page can ask. It sends the text of the rules each time, so nothing here holds unsaved work."""

import hashlib
import re
from collections.abc import Hashable, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from sfumato.datasets.dataset import LoadOptions
from sfumato.designer import gallery, inspection, rows
from sfumato.designer.album import Album, Stroke
from sfumato.designer.downloads import Format, download
from sfumato.designer.editing import AnyEdit
from sfumato.designer.frames import Frame, Window
from sfumato.designer.outline import outline_of
from sfumato.designer.pictures import OnObjects, OnPixels
from sfumato.designer.rule_file import MAX_BYTES, RuleFile, differences, merged
from sfumato.designer.terms import drawing_of
from sfumato.detection.fuzzy_step import FuzzyStep
from sfumato.engine import Engine
from sfumato.errors import SfumatoError, UsageError, check_known
from sfumato.fuzzy.binding import features_by_name, on_planes
from sfumato.fuzzy.formats import MODULE_OF_SUFFIX, split_block
from sfumato.fuzzy.parts import WORDS
from sfumato.fuzzy.syntax import DefinitionError
from sfumato.fuzzy.system import FuzzySystem
from sfumato.located_yaml import YamlError, read_yaml
from sfumato.objects.measuring import ObjectMeasurer

_TABLES = (".csv", ".tsv", ".txt")
# Columns of a table of objects that are likelier to be the names of channels.
_ALSO_CHANNELS = ("class", "label", "time", "depth")
MAX_RULES = 1_000
Mode = Literal["pixels", "objects", "numbers"]
Packed = tuple[dict[str, Any], bytes]
Answer = dict[str, Any] | Packed | None


class Question(msgspec.Struct):
    """Each question reads the fields that it needs. None of them is a path."""

    text: str = ""
    example: str = ""
    edit: AnyEdit | None = None
    base: str | None = None
    """The file as it was when the page last agreed with it."""
    image: int = 0
    box: tuple[int, int, int, int] | None = None
    draft: Annotated[int, msgspec.Meta(ge=0)] = 0
    """How many pixels are enough for now; 0 asks for the finest picture."""
    output: str = ""
    rule: int | None = None
    """Show where this one fires, counting from 0 among those that are on."""
    pixel: tuple[int, int] = (0, 0)
    numbers: bool = False
    """Whether to show sliders and the surface even though there are images."""
    over: tuple[str, ...] = ()
    at: tuple[tuple[str, float], ...] = ()
    strokes: tuple[Stroke, ...] = ()
    classes: tuple[str, ...] = ()
    format: Format = "yaml"
    as_detector: bool = False


class Session:
    """``arguments`` are the command's: perhaps the rules, and then images or one table."""

    def __init__(self, arguments: Sequence[str], engine: Engine, options: LoadOptions | None = None) -> None:
        self._engine, inputs = engine, list(arguments)
        self._file = RuleFile(inputs.pop(0), engine.library) if inputs and _names_rules(inputs[0]) else None
        if self._file:
            self._file.read()
        tables = [Path(name) for name in inputs if Path(name).suffix.lower() in _TABLES]
        if tables and len(inputs) > 1:
            raise UsageError("give either images or one table")
        self._table = tables[0] if tables else None
        if self._table:
            self._table.open("rb").close()
        self._album = Album.of([] if tables else inputs, options or LoadOptions())
        self.identity = hashlib.sha256(ascii(self._file and self._file.identity).encode()).hexdigest()[:16]
        self._step = lru_cache(8)(self._new_step)
        # Those of the last edit, since a drag changes one variable.
        self._drawn: dict[Hashable, dict[str, Any]] = {}

    @cached_property
    def _examples(self) -> dict[str, gallery.Example]:
        return gallery.examples(self._engine)

    def start(self, _: Question) -> Answer:
        words, file = self._engine.vocabulary, self._file
        tables = "shapes", "operators", "hedges", "defuzzifiers", "activations"
        return {
            "identity": self.identity,
            "file": file and {"name": file.name, "canSave": file.can_save, "text": file.read()},
            "table": self._table and self._table.name,
            "examples": [
                {"id": name, "title": example.title, "summary": example.summary}
                for name, example in self._examples.items()
            ],
            "words": {table: list(getattr(words, table)) for table in tables}
            | {"features": [name.replace("nxn", "9x9") for name in words.features]},
        }

    def open(self, question: Question) -> Answer:
        example = self._example(question)
        return {
            "text": example and example.text(self._engine),
            "images": [entry.name for entry in self._album_for(question).entries],
        }

    def disk(self, _: Question) -> Answer:
        return {"text": self._file and self._file.read()}

    def edit(self, question: Question) -> dict[str, Any]:
        """The text after the edit, if there is one, with all that the page shows of it."""
        try:
            text = question.edit.applied(question.text, self._load) if question.edit else question.text
        except YamlError as error:
            raise UsageError(f"mend line {error.line} of the text first: {error}") from None
        answer: dict[str, Any] = {"text": text, "outline": None, "fault": None, "model": None}
        with suppress(YamlError):
            answer["outline"] = outline_of(read_yaml(text))
        try:
            system = self._checked(text)
        except SfumatoError as error:
            return answer | {"fault": {"message": str(error), "line": getattr(error, "line", None)}}
        drawn: dict[Hashable, dict[str, Any]] = {}
        names = tuple(variable.name for variable in (*system.inputs, *system.outputs))
        for variable, written in zip(
            (*system.inputs, *system.outputs), answer["outline"]["variables"], strict=True
        ):
            texts = {term["name"]: term["text"] for term in written["terms"]}
            key = variable, tuple(texts.values()), system.constants, names
            drawn[key] = self._drawn.get(key) or {"name": variable.name} | drawing_of(system, variable, texts)
        self._drawn, drawings = drawn, list(drawn.values())
        mode = self._mode(question, system)
        features = self._features(text, system) if mode == "pixels" else ()
        model: dict[str, Any] = {
            "mode": mode,
            "drawings": drawings,
            "given": system.input_names,
            "features": features,
        }
        model["defuzzifiers"] = [[o.name, o.defuzzifier] for o in system.outputs if o.defuzzifier != WORDS]
        return answer | {"model": model}

    def drag(self, question: Question) -> Answer:
        """An edit with its draft picture, which spares the page a round trip and a redraw."""
        answer = self.edit(question)
        with suppress(SfumatoError):  # The page then asks for the picture, and hears the cause.
            frame, content = self.result(msgspec.structs.replace(question, text=answer["text"]))
            return answer | {"frame": frame}, content
        return answer

    def save(self, question: Question) -> Answer:
        self._checked(question.text)
        if not self._file:
            raise UsageError("no rule file was named; download the rules instead")
        return {"saved": self._file.save(question.text, question.base)}

    def clash(self, question: Question) -> Answer:
        theirs = (self._file and self._file.read()) or ""
        both = merged(question.base or "", question.text, theirs)
        try:
            self._checked(both or "")
        except SfumatoError:
            both = None
        return {"theirs": theirs, "merged": both, "lines": differences(question.text, theirs)}

    def original(self, question: Question) -> Answer:
        picture = self._album_for(question).picture(question.image)
        window = Window.of(picture.image.shape, question.box, question.draft)
        return _packed(picture.frame(window), box=window.box, size=picture.image.shape[1::-1])

    def result(self, question: Question) -> Packed:
        if not (running := self._on_image(question)):
            system = self._load(question.text)
            return _packed(
                rows.surface(system, question.over, dict(question.at), question.output, question.rule)
            )
        shape = self._album_for(question).picture(question.image).image.shape
        window = Window.of(shape, question.box, question.draft)
        return _packed(running.frame(window, question.output, question.rule), box=window.box)

    def probe(self, question: Question) -> Answer:
        if running := self._on_image(question):
            return running.probe(*question.pixel)
        system = self._load(question.text)
        return inspection.probe(system, inspection.Rows(rows.held_row(system, dict(question.at))))

    def survey(self, question: Question) -> Answer:
        running = self._on_image(question)
        return running.survey() if running else rows.survey(self._load(question.text), self._table)

    def score(self, question: Question) -> Answer:
        system, album = self._load(question.text), self._album_for(question)
        if self._table:
            return rows.score(system, self._table)
        if self._mode(question, system) != "pixels":
            return None
        image = album.picture(question.image).image
        if not (scored := album.entries[question.image].truth):
            return None
        truth, pair = scored
        return truth.score(pair, image, self._step(question.text, question.output))

    def learn(self, question: Question) -> Answer:
        return {"text": self._album_for(question).learned(question.strokes, question.classes, self._engine)}

    def download(self, question: Question) -> Answer:
        stem = self._file.stem if self._file else question.example if self._example(question) else "rules"
        name, content = download(self._engine, question.text, stem, question.format, question.as_detector)
        return {"name": name}, content

    def _load(self, text: str) -> FuzzySystem:
        if len(text) > MAX_BYTES:
            raise UsageError(f"the designer takes rule files of up to {MAX_BYTES // 1024} kB")
        try:
            return self._engine.fuzzy_system(_as_rules(text))
        except DefinitionError as error:
            raise DefinitionError(re.sub(r"^rules\.yaml(:\d+)?: ", "", str(error)), error.line) from None

    def _checked(self, text: str) -> FuzzySystem:
        """A system loads whatever its features are called, but could not run."""
        system = self._load(text)
        if sum(len(block.rules) for block in system.blocks) > MAX_RULES:
            raise UsageError(f"the designer shows up to {MAX_RULES:,} rules")
        if system.binding and (features := system.binding.features):
            if len(features) != len(system.input_names):
                raise UsageError(f"there are {len(system.input_names)} inputs, but {len(features)} features")
            for feature in features:
                on_planes(system.vocabulary, feature)
        return system

    def _new_step(self, text: str, output: str) -> FuzzyStep:
        """Of several maps it makes only the one in view, so an output with no rules yet spoils no other."""
        system, parameters = self._load(text), {"rules": _as_rules(text)}
        if not system.binding or system.binding.gives in (None, "maps"):
            names = [variable.name for variable in system.outputs]
            parameters["output"] = output if output in names else names[0]
        return self._engine.configure(FuzzyStep, parameters, "rules")

    def _features(self, text: str, system: FuzzySystem) -> tuple[str, ...]:
        """Where their names do not tell, a guess that the user can then correct."""
        if system.binding and system.binding.features:
            return system.binding.features
        try:
            return self._step(text, "").binding.features
        except SfumatoError:
            return features_by_name(system.vocabulary, system.input_names)

    def _example(self, question: Question) -> gallery.Example | None:
        if not question.example:
            return None
        check_known("example", [question.example], self._examples)
        return self._examples[question.example]

    def _album_for(self, question: Question) -> Album:
        example = self._example(question)
        return (
            gallery.album_of(example) if example and not (self._album.entries or self._table) else self._album
        )

    def _mode(self, question: Question, system: FuzzySystem) -> Mode:
        if not self._album_for(question).entries:
            return "numbers"
        return "objects" if not system.binding and any(map(_is_measure, system.input_names)) else "pixels"

    def _on_image(self, question: Question) -> OnPixels | OnObjects | None:
        system = self._load(question.text)
        if question.numbers or (mode := self._mode(question, system)) == "numbers":
            return None
        picture = self._album_for(question).picture(question.image)
        if mode == "objects":
            return OnObjects(picture, system)
        try:
            return OnPixels(picture, self._step(question.text, question.output))
        except UsageError as error:
            raise UsageError(_for_the_page(str(error))) from None


def _for_the_page(message: str) -> str:
    """The engine's advice is for the command line."""
    advice = r"\.\s(Name one for each|If it is the image).*"
    message = re.sub(advice, ". Type a feature beside its name.", message, flags=re.DOTALL)
    return message.removeprefix("rules: ").replace(
        "set levels=FLAT,PEAK", "give it a range, and rules that fire"
    )


def _as_rules(text: str) -> str:
    """With a line break, the library cannot take it for the name of a file."""
    return text + "\n"


def _names_rules(argument: str) -> bool:
    """A bare word that is no file or folder can only be meant as an installed rule base."""
    path = Path(split_block(argument)[0])
    is_word = re.fullmatch(r"[\w-]+", argument) is not None
    return (path.suffix.lower() in MODULE_OF_SUFFIX and not path.is_dir()) or (is_word and not path.exists())


@lru_cache(256)
def _is_measure(name: str) -> bool:
    try:
        ObjectMeasurer(needed=(name,)).prepare()
    except UsageError:
        return False
    return name.lower() not in _ALSO_CHANNELS


def _packed(frame: Frame, **more: Any) -> Packed:
    height, width = frame.pixels.shape[:2]
    facts = {"kind": frame.kind, "width": width, "height": height, **frame.facts, **more}
    return facts, np.ascontiguousarray(frame.pixels).tobytes()

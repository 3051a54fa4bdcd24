"""Classes whose attributes are declared once, and read from JSON by that declaration.

Layers, actions and requirements are all records, so they share one tolerance for spelling and one
wording of mistakes. They are not dataclasses because a hundred of those would double start-up.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, ClassVar, NamedTuple, TypeVar

from .errors import BenchError
from .text import fold, join, nearest, quote, suggest
from .values import Invalid, Reader, list_of, mapping

R = TypeVar("R", bound="Record")
REQUIRED: Any = object()


class Derived(NamedTuple):
    """A default that follows from other fields, and how to describe it."""

    wording: str
    compute: Callable[[Any], Any]

    def __get__(self, record: Record | None, owner: type) -> Any:
        return self if record is None else self.compute(record)


class Field:
    """One declared attribute of a record: its reader, its default and its JSON spellings."""

    attribute: str

    def __init__(
        self, read: Reader[Any], default: Any, key: str = "", aliases: tuple[str, ...] = ()
    ) -> None:
        self.read, self.default, self.key, self.aliases = read, default, key, aliases

    def __set_name__(self, owner: type, attribute: str) -> None:
        first, *rest = attribute.split("_")
        self.attribute = attribute
        capitalised = ["KV" if word == "kv" else word.title() for word in rest]
        self.key = self.key or first + "".join(capitalised)

    def bind(self, owner: Any) -> tuple[Reader[Any], Any]:
        """Return the reader and the default for one class."""
        return self.read, self.default

    def signature(self) -> str:
        """Return the field as `key`, `key?` or `key=default`."""
        if self.default is REQUIRED:
            return self.key
        if self.default is None or self.default == ():
            return f"{self.key}?"
        shown = self.default.wording if isinstance(self.default, Derived) else self.default
        if isinstance(shown, bool):
            shown = str(shown).lower()
        return f"{self.key}={shown}"


def field(
    read: Reader[Any], default: Any = REQUIRED, *, key: str = "", aliases: tuple[str, ...] = ()
) -> Any:
    """Declare an attribute. Its JSON key is its name in camel case, unless `key` is given."""
    return Field(read, default, key, aliases)


class Complaint(NamedTuple):
    """One thing that is wrong with the JSON of a record."""

    kind: str  # "missing" and "invalid" leave the record unbuilt; "ignored" does not
    message: str


class Record:
    """The base of classes that declare their attributes with `field`."""

    fields: ClassVar[dict[str, Field]] = {}
    _by_spelling: ClassVar[dict[str, tuple[Field, Reader[Any]]]]
    _required: ClassVar[frozenset[str]]

    def __init_subclass__(cls) -> None:
        declared = {f.key: f for f in vars(cls).values() if isinstance(f, Field)}
        cls.fields = {**cls.fields, **declared}
        cls._by_spelling = {}
        for item in cls.fields.values():
            read, default = item.bind(cls)
            for spelling in (item.key, *item.aliases):
                cls._by_spelling[spelling] = cls._by_spelling[fold(spelling)] = (item, read)
            if default is not REQUIRED:
                setattr(cls, item.attribute, default)
        cls._required = frozenset(f.attribute for f in cls.fields.values() if f.default is REQUIRED)

    def __init__(self, **values: Any) -> None:
        """Build from trusted values that are already in normal form."""
        self.__dict__ = values

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self.to_json() == other.to_json()

    def __hash__(self) -> int:
        return hash(type(self))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.to_json()})"

    @classmethod
    def field_named(cls, spelling: str) -> Field | None:
        """Return the field that a key or alias names, in any letter case."""
        entry = cls._by_spelling.get(spelling) or cls._by_spelling.get(fold(str(spelling)))
        return entry[0] if entry else None

    @classmethod
    def signature(cls) -> str:
        """Return the signatures of all fields, the required ones first."""
        ordered = sorted(cls.fields.values(), key=lambda f: f.default is not REQUIRED)
        return ", ".join(item.signature() for item in ordered)

    @classmethod
    def read(cls: type[R], raw: Mapping[str, Any], complaints: list[Complaint]) -> R | None:
        """Build from untrusted JSON, adding all that is wrong with it to `complaints`."""
        values: dict[str, Any] = {}
        by_spelling = cls._by_spelling
        unknown_keys: list[str] = []
        usable = True
        for spelling, value in raw.items():
            entry = by_spelling.get(spelling) or by_spelling.get(fold(str(spelling)))
            if entry is None:
                unknown_keys.append(str(spelling))
                continue
            item, read = entry
            if value is None:
                continue
            try:
                value = read(value)
            except Invalid as wanted:
                message = f"{item.key} is {quote(value)} but must be {wanted}"
                complaints.append(Complaint("invalid", message))
                usable = False
            if item.attribute in values and values[item.attribute] != value:
                message = f"{item.key} is given twice, with different values; keep one spelling"
                complaints.append(Complaint("ignored", message))
                if spelling != item.key:
                    continue
            values[item.attribute] = value
        if not values.keys() >= cls._required:
            complaints.append(cls._missing(values, unknown_keys))
            usable = False
        if unknown_keys:
            complaints.append(cls._unknown(unknown_keys))
        if not usable:
            return None
        return cls(**values)

    @classmethod
    def parse(cls: type[R], raw: Mapping[str, Any], place: str) -> R:
        """Build from a file that the user wrote, where even a stray key is an error."""
        complaints: list[Complaint] = []
        record = cls.read(raw, complaints)
        if record is None or complaints:
            raise BenchError(f"{place}: {complaints[0].message}")
        return record

    @classmethod
    def _missing(cls, values: dict[str, Any], unknown_keys: list[str]) -> Complaint:
        absent = cls._required - values.keys()
        keys = [item.key for item in cls.fields.values() if item.attribute in absent]
        verb = "is" if len(keys) == 1 else "are"
        message = f"{join(keys)} {verb} required but missing"
        for key in keys:
            typo = nearest(key, unknown_keys)
            if typo is not None:
                unknown_keys.remove(typo)
                message += f"; {quote(typo)} may be a misspelling of {key}"
        return Complaint("missing", message)

    @classmethod
    def _unknown(cls, unknown_keys: list[str]) -> Complaint:
        hint = suggest(unknown_keys[0], cls.fields, f"it takes {join(cls.fields) or 'none'}")
        noun = "parameter" if len(unknown_keys) == 1 else "parameters"
        names = join(map(quote, unknown_keys), limit=4)
        return Complaint("ignored", f"unknown {noun} {names}{hint}")

    def given(self, item: Field) -> bool:
        """Say whether the field was set, and not left to its default."""
        return item.attribute in self.__dict__

    def to_json(self) -> dict[str, Any]:
        values = ((f.key, self.__dict__.get(f.attribute)) for f in self.fields.values())
        return {key: _plain(value) for key, value in values if value is not None}


def _plain(value: Any) -> Any:
    if isinstance(value, Record):
        return value.to_json()
    return [_plain(item) for item in value] if isinstance(value, tuple) else value


def records_of(kind: type[R], most: int = 10_000) -> Reader[tuple[R, ...]]:
    """Return a reader of a list of records of one class."""

    def read(raw: Any) -> tuple[R, ...]:
        entries = enumerate(list_of(mapping, most=most)(raw))
        try:
            return tuple(kind.parse(entry, f"in [{index}]") for index, entry in entries)
        except BenchError as error:
            raise Invalid(f"valid ({error})") from None

    return read

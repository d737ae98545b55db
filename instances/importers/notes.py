"""An importer's notes on what it could not carry over, and the names that it hands out."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from instances.formats import limits
from instances.formats.doubt import Figure
from instances.formats.schema import Instance, NoteScope
from instances.model.names import some_of


@dataclass(frozen=True)
class Scope:
    """What a kind of note bears on. With no figures and no `needs`, that is nothing."""

    fact: str | None = None
    bears_on: tuple[Figure, ...] = ()
    needs: tuple[str, ...] = ()
    flavors: tuple[str, ...] = ()
    on_hosts: bool = False
    """Whether the note's subjects are the hosts that it is about."""

    def note(self, text: str, subjects: Iterable[str] = ()) -> "ScopedNote":
        note = ScopedNote(text)
        note.scope = NoteScope(
            note=text,
            fact=self.fact,
            bears_on=self.bears_on,
            flavors=self.flavors,
            hosts=tuple(subjects) if self.on_hosts else (),
            needs=self.needs,
        )
        return note


class ScopedNote(str):
    """A note's text, which carries its entry for `note_scopes` until `with_notes` files both."""

    scope: NoteScope


def with_notes(instance: Instance, notes: Sequence[str]) -> Instance:
    scopes = (note.scope for note in notes if isinstance(note, ScopedNote))
    fields = {
        "notes": (*instance.notes, *map(str, notes)),
        "note_scopes": (*instance.note_scopes, *scopes),
    }
    return instance.model_copy(update=fields)


def settled(instance: Instance, kind: Scope, hosts: Collection[str]) -> Instance:
    """The instance once the fact is known for these hosts. A note that has no host left goes."""
    scopes, gone = [], set()
    for scope in instance.note_scopes:
        left = tuple(host for host in scope.hosts if host not in hosts)
        if scope.fact != kind.fact:
            scopes.append(scope)
        elif left:
            scopes.append(scope.model_copy(update={"hosts": left}))
        else:
            gone.add(scope.note)
    notes = tuple(note for note in instance.notes if note not in gone)
    return instance.model_copy(update={"notes": notes, "note_scopes": tuple(scopes)})


def note_on(text: str, subjects: Iterable[str], scope: Scope | None = None) -> list[str]:
    """A note that names a few of its subjects, or no note if there is no subject."""
    found = dict.fromkeys(subjects)
    if not found:
        return []
    note = f"{text}: {some_of(found)}"
    return [scope.note(note, found) if scope else note]


class Notes:
    """Gathers notes, and gives one line for all that have the same text."""

    def __init__(self) -> None:
        self._subjects: defaultdict[tuple[str, Scope | None], list[str]] = defaultdict(list)

    def add(self, text: str, subject: str, scope: Scope | None = None) -> None:
        self._subjects[text, scope].append(subject)

    def lines(self) -> list[str]:
        return [
            line
            for (text, scope), named in self._subjects.items()
            for line in note_on(text, named, scope)
        ]


class UniqueNames:
    """Hands out distinct names, since Nova lets names repeat and an instance does not."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = set(taken)
        self._last: dict[str, int] = {}

    def unique(self, name: str, tag: str = "") -> str:
        found = name[: limits.NAME_LENGTH]
        stem = f"{name[: limits.NAME_LENGTH - 50]}-{tag[:36]}".strip("-")
        if not found or found in self._taken:
            found = stem
        while not found or found in self._taken:
            self._last[stem] = self._last.get(stem, 1) + 1
            found = f"{stem}-{self._last[stem]}"
        self._taken.add(found)
        return found

"""What a column's header says about its role."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

_THING = r"(unique|node|category|cat|class|label|topic|term|concept|product|taxonomy)"
# What published classifications call their levels.
RANK = re.compile(
    r"((sub|super|major|minor|broad|detailed|unit|industry|main|top) ?)*"
    r"(section|division|group|class|category|segment|family|brick|commodity|sector|industry|"
    r"department|chapter|heading|block|occupation|domain|field|area|topic|type|major|minor|broad|"
    r"detailed|unit|kingdom|phylum|genus|species)"
)
_NUMBERED = re.compile(rf"({_THING} ?)?(level|tier|lvl|l|cat|category) ?(?P<depth>\d+)")
_PART = r"(?P<part>code|id|no|number|name|title|label|description|desc)"
_LEVEL_WITH_PART = [re.compile(rf"(?P<level>.+?) ?{_PART}"), re.compile(rf"{_PART} (?P<level>.+)")]
# The first pattern that fits gives the role.
_ROLES = {
    role: re.compile(pattern)
    for role, pattern in {
        "parent name": rf"({_THING} ?)?(parent|broader) ?({_THING} ?)?(name|title|label)",
        "parent": rf"(\w+ )?(parents?|broader|is a)( ?{_THING})?( ?(ids?|codes?|keys?|uri))?",
        "children": r"children( ids| codes)?|child ?(ids|codes)|subcategories",
        "child": r"(child|narrower)( ?\w+)?",
        "path": rf"(full ?)?({_THING} ?)?(path|breadcrumbs?)|full name",
        "obsolete": r"(is )?(obsolete|deprecated|retired|deleted|inactive)",
        "active": r"(is )?active",
        "ignored": r".*\b(exclu\w+|seq\w*|sort|order|url|count|version|status|date)\b.*|order key",
        "level": r"(\w+ )?(level|lvl|depth|tier|rank)( (no|number))?",
        "id": rf"(.* )?\w*code|(.* |{_THING})?(id|key)|node|notation|uri",
        "synonyms": r"(\w+ )?(synonyms?|alias(es)?|keywords?)|"
        r"(alt(ernat\w+)?|hidden) ?(label|name|title)s?",
        "name": rf"(.* |{_THING})?(name|title|label)|pref ?label|activity|term",
        "description": r"(.* )?(desc|description)s?",
        "definition": r"(.* )?(definitions?|def|notes?|includes( also)?|inclusions?|examples)",
    }.items()
}
_CODES = "ar bg cs da de el en es et fi fr he hr hu it ja ko lt lv nl pl pt ro ru sk sl sv tr uk zh"
_LANGUAGES = {code: code for code in _CODES.split()}
_LANGUAGES |= {"english": "en", "eng": "en", "french": "fr", "german": "de", "spanish": "es"}


class Heading(NamedTuple):
    text: str  # in lower case, without punctuation or language
    role: str | None
    language: str | None
    level: str | None  # the level whose column it is, by its name
    depth: int | None  # of a numbered level
    part: str | None  # of that level: "code" or "title"


def simplify(header: Any) -> str:
    return re.sub(r"[\W_]+", "", str(header).casefold())


def language_code(language: str) -> str:
    language = language.casefold().replace("_", "-").partition("-")[0]
    return _LANGUAGES.get(language, language)


@lru_cache(maxsize=4096)
def read_heading(header: str) -> Heading:
    """A language follows the last space or underscore or, in a format that tags it, an @."""
    header, _, tag = header[:200].partition("@") if "@" in header[1:] else (header[:200], "", "")
    words = re.sub(r"[\W_]+", " ", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", header).casefold()).split()
    language = language_code(tag) if tag else None
    for end in -1, 0:
        if language is None and len(words) > 1 and words[end] in _LANGUAGES:
            language = _LANGUAGES[words.pop(end)]
    text = " ".join(words)
    role = next((role for role, pattern in _ROLES.items() if pattern.fullmatch(text)), None)
    if role is None and text.endswith(("note", "notes", "definition")):
        role = "definition"
    splits: list[tuple[str, str | None]] = [(text, None)]
    splits += [(m["level"], m["part"]) for p in _LEVEL_WITH_PART if (m := p.fullmatch(text))]
    for level, part in splits:
        if (numbered := _NUMBERED.fullmatch(level)) or RANK.fullmatch(level):
            depth = int(numbered["depth"]) if numbered else None
            kind = part and ("code" if part in ("code", "id", "no", "number") else "title")
            return Heading(text, role, language, simplify(level), depth, kind)
    return Heading(text, role, language, None, None, None)


def is_usual_header(cells: Sequence[Any]) -> bool:
    """Whether a row names columns in ways that together can make a hierarchy."""
    headings = [read_heading(str(cell)) for cell in cells if cell]
    roles = {heading.role for heading in headings}
    has_names = bool(roles & {"name", "description"}) or any(h.level for h in headings)
    has_nodes = has_names or bool(roles & {"id", "child"})
    return (
        "path" in roles
        or (
            has_nodes
            and bool(roles & {"parent", "parent name", "children", "level"})
            and len(headings) > 1
        )
        or (has_names and "id" in roles and len(headings) > 1)
        or len({heading.level for heading in headings} - {None}) > 1
    )

"""The names of a hierarchy's nodes, as words that an encoder can read."""

import re
from weakref import WeakKeyDictionary

from skhtc._graph.graph import Graph

_LEADING_CODE = re.compile(
    r"[(\[]?([A-Za-z]{0,4}[-.]?\d[\dA-Z./-]*|[A-Z])[)\].]?[\s_:\u2013-]+(?=\D)"
)
_JOINT = re.compile(r"_+|(?<=\w\w)\.(?=\w)|(?<=[a-z]{3})(?=[A-Z][a-z]{2})")
_BARE_CODE = re.compile(r"[A-Za-z]{0,4}[-.:_ ]?\d[\dA-Z.:/_ -]*|\W*|[A-Za-z]|\w+://\S+|/\S+")
_CATCH_ALL = re.compile(
    r"(all )?(others?|misc(ellaneous)?|general|various|unknown|none|n/?a|n ?e ?c|"
    r"un(categori[sz]ed|classified|specified|assigned|sorted)|not elsewhere classified|"
    r"sonstiges?|autres?|divers|otr[oa]s)",
    re.IGNORECASE,
)
_N_ANCESTORS = 2
_CONJUNCTION = re.compile(r",? (?:and|or|und|oder) |[,;] | ?[/&] ?")
_PLURAL = re.compile(r"(?<=[a-z]{2})(ies|(?:(?<=ss|ch|sh)|(?<=x))es|(?<=\w{3})(?<![suiw])s)\b")
_TELLING_NAMES: WeakKeyDictionary[Graph, list[str]] = WeakKeyDictionary()


def readable_names(graph: Graph) -> list[str]:
    """Without codes in front, and with spaces for underscores. A bare code becomes ""."""
    # In a few names, as in "3D printers", a leading number is a word.
    has_codes = 2 * sum(bool(_LEADING_CODE.match(name)) for name in graph.names) >= len(graph)
    names = []
    for name in graph.names:
        if _BARE_CODE.fullmatch(name):
            name = ""
        elif has_codes and (code := _LEADING_CODE.match(name)):
            name = name[code.end() :]
        names.append(" ".join(_JOINT.sub(" ", name).split()))
    return names


def is_catch_all(name: str) -> bool:
    """Whether a name such as "Other" says only that no sibling fits."""
    return bool(_CATCH_ALL.fullmatch(name.replace(".", "")))


def telling_names(graph: Graph) -> list[str]:
    """The readable names, with "" for a catch-all. Each scorer asks, so they are kept."""
    if graph not in _TELLING_NAMES:
        _TELLING_NAMES[graph] = ["" if is_catch_all(n) else n for n in readable_names(graph)]
    return _TELLING_NAMES[graph]


def in_context(node: int, graph: Graph) -> str:
    """A name and its nearest ancestors', such as "Lamps, Lighting, Home"."""
    names = telling_names(graph)
    telling = dict.fromkeys([names[step] for step in graph.trail(node)[::-1] if names[step]])
    return ", ".join(list(telling)[: 1 + _N_ANCESTORS])


def parts_of(name: str) -> list[str]:
    """The things that a name such as "Hats, Gloves & Scarves" lists, if it lists several."""
    parts = [part for part in _CONJUNCTION.split(name) if part and not is_catch_all(part)]
    return parts if len(parts) > 1 else []


def in_the_singular(name: str) -> str:
    """Roughly, and for English: most names are plurals, and most texts are about one thing."""
    return _PLURAL.sub(lambda ending: "y" if ending[0] == "ies" else "", name)

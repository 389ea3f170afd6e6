"""The formats that need a library of their own: JSON, YAML, SKOS and OBO."""

import importlib
import io
import json
import re
from collections import Counter, defaultdict
from itertools import chain
from typing import Any

from skhtc.hierarchy.readers._headers import read_heading
from skhtc.hierarchy.readers._records import Records, records_of

_QUOTED = re.compile(r'"((?:[^"\\]|\\.)*)"')
_SKOS_TEXTS = ("prefLabel", "definition", "scopeNote", "altLabel", "hiddenLabel")
_BASE = "file:///relative/"
_YAML = "tag:yaml.org,2002:"


def _import(module: str, file_format: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f"Reading {file_format} needs {module}. Install skhtc with its 'taxonomies' extra: "
            'pip install ".[taxonomies]"'
        ) from error


def read_json(text: str) -> Any:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        _refuse_repeats([key for key, _ in pairs])
        return dict(pairs)

    return json.loads(text, object_pairs_hook=without_repeats)


def _refuse_repeats(keys: list[str]) -> None:
    if len(set(keys)) < len(keys):
        ((key, _),) = Counter(keys).most_common(1)
        raise ValueError(f"The key {key!r:.80} is repeated in one object. Join its entries.")


def read_yaml(text: str) -> Any:
    """Only a missing value is more than text, so that 010, No and Null stay as they are written."""
    yaml = _import("yaml", "YAML")

    class TextLoader(yaml.SafeLoader):  # type: ignore[name-defined]
        def compose_mapping_node(self, anchor: Any) -> Any:
            node = super().compose_mapping_node(anchor)
            pairs = [pair for pair in node.value if isinstance(pair[0], yaml.ScalarNode)]
            _refuse_repeats([key.value for key, _ in pairs if key.tag != f"{_YAML}merge"])
            for key, value in pairs:
                is_plain = isinstance(value, yaml.ScalarNode) and value.style is None
                is_name = read_heading(key.value).role == "name"
                if is_plain and value.value in ("null", "Null", "NULL") and not is_name:
                    value.tag = f"{_YAML}null"
            return node

    TextLoader.yaml_implicit_resolvers = {}
    TextLoader.add_implicit_resolver(f"{_YAML}null", re.compile("~?$"), ["~", ""])
    TextLoader.add_implicit_resolver(f"{_YAML}merge", re.compile("<<$"), ["<"])
    try:
        return yaml.load(text, TextLoader)
    except yaml.YAMLError as error:
        raise ValueError(f"It is not valid YAML: {error}") from None


def read_skos(text: str, syntax: str) -> Records:
    """The concepts by their URIs."""
    rdflib = _import("rdflib", "SKOS")
    skos, graph = rdflib.SKOS, rdflib.Graph()
    try:
        graph.parse(data=text, format=syntax, publicID=_BASE)
    except Exception as error:  # each of its parsers raises its own kinds
        raise ValueError(f"It is not valid RDF in the {syntax} syntax: {error!s:.300}") from None
    texts = {field: _texts_of(graph, rdflib, field) for field in _SKOS_TEXTS}
    parents = _broader_concepts(graph, skos)
    linked = {*parents, *chain.from_iterable(parents.values())}
    concepts = set(graph.subjects(rdflib.RDF.type, skos.Concept))
    concepts |= linked & {concept for concept, _ in texts["prefLabel"]}
    deprecated = {
        node
        for node, is_so in graph.subject_objects(rdflib.OWL.deprecated)
        if str(is_so).lower() in ("true", "1")
    }
    if not concepts - deprecated:
        raise ValueError(
            "It is RDF without SKOS concepts. Other vocabularies, such as OWL, are not supported."
        )
    concepts |= deprecated & linked  # the way up may lead through them
    records: dict[Any, dict[str, Any]] = {
        concept: {
            "id": _iri(concept),
            "parent": [_iri(parent) for parent in sorted(parents[concept] & concepts)],
            "deprecated": concept in deprecated,
        }
        for concept in sorted(concepts)
    }
    for field, pairs in texts.items():
        for concept, value in pairs:
            if concept in concepts and isinstance(value, rdflib.Literal):
                key = f"{field}@{value.language}" if value.language else field
                if field == "prefLabel":
                    records[concept].setdefault(key, str(value))
                else:
                    records[concept].setdefault(key, []).append(str(value))
    for concept in concepts & deprecated:
        records[concept].setdefault("prefLabel", _iri(concept))
    return records_of(list(records.values()))


def _iri(concept: Any) -> str:
    """A relative one stays relative, and does not depend on the working folder."""
    return str(concept).removeprefix(_BASE)


def _texts_of(graph: Any, rdflib: Any, field: str) -> list[tuple[Any, Any]]:
    """Concepts with their texts of one kind, which SKOS-XL keeps in resources of their own."""
    extended = rdflib.Namespace("http://www.w3.org/2008/05/skos-xl#")
    plain = graph.subject_objects(rdflib.SKOS[field])
    return sorted({*plain, *graph.subject_objects(extended[field] / extended.literalForm)})


def _broader_concepts(graph: Any, skos: Any) -> dict[Any, set[Any]]:
    """Each concept's parents. For one that has only transitive links, the nearest of those."""

    def links(up: Any, down: Any) -> dict[Any, set[Any]]:
        above = defaultdict(set)
        for child, parent in graph.subject_objects(up | ~down):
            above[child].add(parent)
        return above

    parents = links(skos.broader, skos.narrower)
    ancestors = links(skos.broaderTransitive, skos.narrowerTransitive)
    for concept in ancestors.keys() - parents.keys():
        above = ancestors[concept] - {concept}
        further = (ancestors[node].union(parents[node]) - {node} for node in above)
        parents[concept] = above.difference(*further)
    return parents


def read_obo(text: str) -> Records:
    """The terms that are not obsolete, with their is_a links."""
    terms = dict(_import("obonet", "OBO").read_obo(io.StringIO(text)).nodes(data=True))
    terms = {key: term for key, term in terms.items() if term}  # the others are only referred to

    def unescaped(value: str) -> str:
        return re.sub(r"\\(.)", lambda match: " " if match[1] in "ntW" else match[1], value)

    def quoted(values: list[str]) -> list[str]:
        return [unescaped(match[1]) for match in filter(None, map(_QUOTED.match, values))]

    return records_of(
        [
            {
                "id": key,
                "name": unescaped(term.get("name", key)),
                "is_a": [parent for parent in term.get("is_a", []) if parent in terms],
                "def": quoted([term.get("def", "")]),
                "synonym": quoted(term.get("synonym", [])),
            }
            for key, term in terms.items()
        ]
    )

"""The formats that need a library of their own: YAML, SKOS and OBO."""

import importlib
import io
import re
from typing import Any

from skhtc.hierarchy.readers._records import Records, records_of

_QUOTED = re.compile(r'"((?:[^"\\]|\\.)*)"')
_SKOS_TEXTS = ("prefLabel", "definition", "scopeNote", "altLabel")


def _import(module: str, file_format: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f"Reading {file_format} needs {module}. Install skhtc with its 'taxonomies' extra: "
            'pip install ".[taxonomies]"'
        ) from error


def read_yaml(text: str) -> Any:
    yaml = _import("yaml", "YAML")

    class TextLoader(yaml.SafeLoader):  # type: ignore[name-defined]
        """Only null is more than text, so that 010 and No stay as they are written."""

    TextLoader.yaml_implicit_resolvers = {
        start: [(tag, pattern) for tag, pattern in resolvers if tag.endswith(":null")]
        for start, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }
    try:
        return yaml.load(text, TextLoader)
    except yaml.YAMLError as error:
        raise ValueError(f"It is not valid YAML: {error}") from None


def read_skos(text: str, syntax: str) -> Records:
    """The concepts by their URIs, without the deprecated ones."""
    rdflib = _import("rdflib", "SKOS")
    skos, graph = rdflib.SKOS, rdflib.Graph()
    try:
        graph.parse(data=text, format=syntax)
    except Exception as error:  # each of its parsers raises its own kinds
        raise ValueError(f"It is not valid RDF in the {syntax} syntax: {error!s:.300}") from None
    links = [(c, p) for c, p in graph.subject_objects(skos.broader)]
    links += [(c, p) for p, c in graph.subject_objects(skos.narrower)]
    concepts = set(graph.subjects(rdflib.RDF.type, skos.Concept))
    concepts |= {node for link in links for node in link if (node, skos.prefLabel, None) in graph}
    concepts -= {
        node
        for node, is_so in graph.subject_objects(rdflib.OWL.deprecated)
        if is_so.toPython() is True
    }
    if not concepts:
        raise ValueError(
            "It is RDF without SKOS concepts. Other vocabularies, such as OWL, are not supported."
        )
    records: dict[Any, dict[str, Any]] = {c: {"id": str(c), "parent": []} for c in sorted(concepts)}
    for child, parent in sorted(links):
        if child in concepts and parent in concepts:
            records[child]["parent"].append(str(parent))
    for field in _SKOS_TEXTS:
        for concept, value in sorted(graph.subject_objects(skos[field])):
            if concept in concepts and isinstance(value, rdflib.Literal):
                key = f"{field}@{value.language}" if value.language else field
                if field == "prefLabel":
                    records[concept].setdefault(key, str(value))
                else:
                    records[concept].setdefault(key, []).append(str(value))
    return records_of(list(records.values()))


def read_obo(text: str) -> Records:
    """The terms that are not obsolete, with their is_a links."""
    terms = dict(_import("obonet", "OBO").read_obo(io.StringIO(text)).nodes(data=True))
    terms = {key: term for key, term in terms.items() if term}  # the others are only referred to

    def quoted(values: list[str]) -> list[str]:
        matches = filter(None, map(_QUOTED.match, values))
        return [re.sub(r"\\(.)", r"\1", match[1].replace(r"\n", " ")) for match in matches]

    return records_of(
        [
            {
                "id": key,
                "name": term.get("name", key),
                "is_a": [parent for parent in term.get("is_a", []) if parent in terms],
                "def": quoted([term.get("def", "")]),
                "synonym": quoted(term.get("synonym", [])),
            }
            for key, term in terms.items()
        ]
    )

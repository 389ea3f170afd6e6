"""The closed list of sentence-transformers' conventions that are reproduced.

Any other setting would give other vectors than that library does, so it is refused by name.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

# The content of one of the encoder's files, or {} if it has no such file.
Settings = Callable[..., Any]

_POOLING_MODES = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "lasttoken",
}
TEMPLATE = "a chat template (chat_template)"
_USUAL_PROMPTS = ("classification", "Classification", "query")
_TRANSFORMER_FILES = (
    "bert",
    "roberta",
    "distilbert",
    "camembert",
    "albert",
    "xlm-roberta",
    "xlnet",
)

# For each file, the keys that may have any value, and the one value that others may have.
_ANY = object()
_SENTENCE_VECTOR = dict.fromkeys(["module_input_name", "module_output_name"], "sentence_embedding")
_ALLOWED: dict[str, dict[str, Any]] = {
    "model": dict.fromkeys(
        ["__version__", "requirements", "prompts", "default_prompt_name", "truncate_dim"], _ANY
    )
    | {"similarity_fn_name": _ANY, "model_type": "SentenceTransformer"},
    "Transformer": dict.fromkeys(["max_seq_length", "do_lower_case", "unpad_inputs"], _ANY)
    | {
        "transformer_task": "feature-extraction",
        "module_output_name": "token_embeddings",
        "modality_config": {
            "text": {"method": "forward", "method_output_name": "last_hidden_state"}
        },
    },
    "Pooling": dict.fromkeys(
        ["embedding_dimension", "word_embedding_dimension", "pooling_mode", "include_prompt"], _ANY
    )
    | dict.fromkeys(_POOLING_MODES, _ANY),
    "Dense": dict.fromkeys(["in_features", "out_features", "bias", "activation_function"], _ANY)
    | _SENTENCE_VECTOR,
    "Normalize": _SENTENCE_VECTOR,
}


class UnsupportedEncoderError(ValueError):
    def __init__(self, name: str, setting: str) -> None:
        super().__init__(name, setting)

    def __str__(self) -> str:
        name, setting = self.args
        return f"The encoder {name!r} has {setting}, which skhtc does not reproduce. Use another."


class Conventions(NamedTuple):
    """How an encoder turns a text into one vector."""

    subfolder: str  # of the transformer
    prompt: str
    max_length: int | None
    lower_case: bool
    pooling: tuple[str, ...]
    pools_prompt: bool = True
    later_modules: tuple[tuple[str, str], ...] = ()  # "Dense" or "Normalize", with its subfolder
    n_dimensions: int | None = None  # to which the vector is cut
    applies_template: bool = True  # if its tokenizer has a chat template

    @property
    def beyond_pooling(self) -> str | None:
        """The name of a setting that does more than pool all the tokens in one way, if any."""
        settings = {
            "a Dense module": "Dense" in dict(self.later_modules),
            "several pooling modes": len(self.pooling) > 1,
            "include_prompt=False": bool(self.prompt) and not self.pools_prompt,
            "truncate_dim": self.n_dimensions is not None,
        }
        return next(filter(settings.get, settings), None)


def read_conventions(name: str, settings: Settings) -> Conventions:
    modules = _read_modules(name, settings)
    if not modules:
        config = _read_transformer(name, settings, "")
        is_decoder = (config.get("architectures") or [""])[0].endswith("ForCausalLM")
        pooling = "lasttoken" if is_decoder and config.get("is_causal", True) else "mean"
        return Conventions("", "", None, False, (pooling,))

    (_, subfolder), (_, pooling_folder), *later_modules = modules
    files = (settings(subfolder, f"sentence_{kind}_config.json") for kind in _TRANSFORMER_FILES)
    transformer = checked(name, "Transformer", next(filter(None, files), {}))
    _read_transformer(name, settings, subfolder)
    model = checked(name, "model", settings("config_sentence_transformers.json"))
    pooling_config = checked(name, "Pooling", settings(pooling_folder, "config.json"))
    if not pooling_config:
        raise OSError(
            f"The encoder {name!r} lacks {pooling_folder}/config.json. Download it whole."
        )
    return Conventions(
        subfolder,
        _prompt(model),
        transformer.get("max_seq_length"),
        bool(transformer.get("do_lower_case")),
        _pooling_modes(name, pooling_config),
        pooling_config.get("include_prompt", True),
        tuple(later_modules),
        model.get("truncate_dim"),
        applies_template="modality_config" not in transformer,
    )


def _read_modules(name: str, settings: Settings) -> list[tuple[str, str]]:
    """The kind and the subfolder of each: a transformer, pooling, and then any later ones."""
    modules = []
    for position, module in enumerate(settings("modules.json")):
        package, _, kind = module["type"].rpartition(".")
        allowed = (["Transformer"], ["Pooling"], ["Dense", "Normalize"])[min(position, 2)]
        if package.partition(".")[0] != "sentence_transformers" or kind not in allowed:
            raise UnsupportedEncoderError(name, f"the module {module['type']}")
        modules.append((kind, module["path"]))
    if len(modules) == 1:
        raise UnsupportedEncoderError(name, "no Pooling module")
    return modules


def checked(name: str, file: str, config: dict[str, Any]) -> dict[str, Any]:
    for key, value in config.items():
        if value and _ALLOWED[file].get(key) not in (_ANY, value):
            is_template = key == "modality_config" and "message" in value
            raise UnsupportedEncoderError(name, TEMPLATE if is_template else f"{key}={value!r:.99}")
    return config


def _read_transformer(name: str, settings: Settings, subfolder: str) -> dict[str, Any]:
    config, tokenizer = (settings(subfolder, f"{f}config.json") for f in ("", "tokenizer_"))
    if config.get("auto_map") or tokenizer.get("auto_map"):
        raise UnsupportedEncoderError(name, "code of its own (auto_map)")
    return config


def _prompt(model: dict[str, Any]) -> str:
    """The default prompt, or else one that suits classifying."""
    prompts = model.get("prompts") or {}
    names = [model.get("default_prompt_name"), *_USUAL_PROMPTS]
    return next((prompts[name] for name in names if prompts.get(name)), "")


def _pooling_modes(name: str, config: dict[str, Any]) -> tuple[str, ...]:
    flagged = [mode for key, mode in _POOLING_MODES.items() if config.get(key)]
    modes = config.get("pooling_mode") or flagged or "mean"
    modes = (modes,) if isinstance(modes, str) else tuple(modes)
    if unknown := set(modes) - set(_POOLING_MODES.values()):
        raise UnsupportedEncoderError(name, f"pooling_mode={min(unknown)!r}")
    return modes

from skhtc import __version__

project = "skhtc"
release = __version__
copyright = "2027, the skhtc developers"
extensions = ["sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]
html_theme = "furo"
default_role = "literal"
exclude_patterns = ["_build"]
autodoc_typehints = "none"
_ROUTED = ("fit", "score", "predict", "predict_proba", "split")
_REQUESTS = [f"set_{method}_request" for method in _ROUTED]
autodoc_default_options = {
    "members": True,
    "inherited-members": "BaseEstimator,BaseCrossValidator,TransformerMixin,str",
    "exclude-members": ",".join(["get_metadata_routing", "set_output", *_REQUESTS]),
}
napoleon_use_ivar = True
napoleon_use_rtype = False

from skhtc import __version__

project = "skhtc"
release = __version__
copyright = "2027, the skhtc developers"
extensions = ["sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]
html_theme = "furo"
default_role = "literal"
exclude_patterns = ["_build"]
autodoc_typehints = "none"
autodoc_default_options = {
    "members": True,
    "inherited-members": "BaseEstimator,BaseCrossValidator,TransformerMixin,str",
    "exclude-members": "get_metadata_routing,set_output,set_fit_request,set_score_request",
}
napoleon_use_ivar = True
napoleon_use_rtype = False

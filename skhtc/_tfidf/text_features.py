"""The text features as a scikit-learn transformer."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skhtc._inputs.schema import check_texts
from skhtc._tfidf.tfidf import TERM_KINDS, TfIdf, TfIdfSettings
from skhtc._utils import checks as check
from skhtc._utils.checks import parameter
from skhtc._utils.docstrings import fill_docstring
from skhtc._utils.ragged import Array, object_array

_documented = fill_docstring(
    texts="X : list, array or Series of n_samples texts\n    The texts.",
    unused="y : None\n    It is not used.",
    features="features : sparse array of shape (n_samples, n_features)\n"
    "    One float32 row of unit length for each text.",
)


@dataclass(eq=False, repr=False)
class TextFeatures(TransformerMixin, BaseEstimator):
    """Sublinear TF-IDF over words and character n-grams, compiled and threaded.

    Letter case, character width and Unicode normal form are ignored; accents count. A word is a
    run of two or more letters, digits or marks. Scripts without spaces, such as Chinese, Japanese
    and Thai, give each character and each pair of neighbours as a word.

    Parameters
    ----------
    analyzer : str, default="auto"
        The terms to count, joined by "+": "word"; "bigram", pairs of words; "char", character
        n-grams within words; and "lead", which counts a text's first 16 words twice, as they
        often hold its title. "auto" is "word+bigram+char" if the training texts average under 200
        characters, and otherwise "word+bigram+lead", with "char" too where long words are common,
        as in German or Russian. Words, pairs and n-grams are normalised apart and weighted 1, 0.6
        and 1.3, and then the row gets unit length.
    char_range : (int, int), default=(3, 4)
        The shortest and longest character n-grams.
    min_df : int, default=1
        Drop terms that fewer documents hold. A pair of words always needs two.
    n_jobs : int or None, default=-1
        The number of threads. It does not change the result.

    Attributes
    ----------
    analyzer_ : str
        The analyzer in use.
    idf_ : ndarray of shape (n_features,)
        The inverse document frequency of each term.

    Examples
    --------
    >>> from skhtc import TextFeatures
    >>> features = TextFeatures(analyzer="word").fit(["Café au lait", "CAFÉ 咖啡"])
    >>> features.get_feature_names_out().tolist()
    ['café', 'au', 'lait', '咖', '啡', '咖 啡']
    >>> features.transform(["un café"]).toarray()
    array([[1., 0., 0., 0., 0., 0.]], dtype=float32)
    """

    stored_kind: ClassVar = "text_features"

    analyzer: str = parameter(
        "auto",
        check.one_of("auto")
        | check.Rule(
            "some of 'word', 'bigram' and 'char', joined by '+', with 'lead' if wanted",
            lambda value: (
                isinstance(value, str)
                and set() < set(value.split("+")) - {"lead"} <= set(TERM_KINDS)
            ),
        ),
    )
    _: KW_ONLY
    char_range: tuple[int, int] = parameter(
        (3, 4),
        check.Rule(
            "a pair of lengths with 2 <= shortest <= longest <= 8",
            lambda value: (
                isinstance(value, tuple | list)
                and len(value) == 2
                and all(map(check.integer(2).accepts, value))
                and value[0] <= value[1] <= 8
            ),
        ),
    )
    min_df: int = parameter(1, check.integer(1))
    n_jobs: int | None = parameter(-1, check.N_JOBS)

    @_documented
    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the terms of some texts, and how rare each is.

        Parameters
        ----------
        {texts}
        {unused}

        Returns
        -------
        self : TextFeatures
            The fitted transformer.
        """
        self.fit_transform(X)
        return self

    @_documented
    def fit_transform(self, X: Any, y: Any = None) -> sparse.csr_array:
        """Fit, and return the features of the same texts.

        Parameters
        ----------
        {texts}
        {unused}

        Returns
        -------
        {features}
        """
        self.tfidf_, features = TfIdf.fit(check_texts(X), settings_of(self), self.n_jobs)
        return features

    @_documented
    def transform(self, X: Any) -> sparse.csr_array:
        """Compute the features of some texts.

        Parameters
        ----------
        {texts}

        Returns
        -------
        {features}
        """
        check_is_fitted(self)
        return self.tfidf_.transform(check_texts(X), self.n_jobs)

    @property
    def analyzer_(self) -> str:
        return self.tfidf_.analyzer

    @property
    def idf_(self) -> Array:
        return self.tfidf_.idf

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """List the term of each column.

        Parameters
        ----------
        input_features : None
            It is not used.

        Returns
        -------
        names : ndarray of shape (n_features,)
            The terms. Character n-grams are in square brackets.
        """
        check_is_fitted(self)
        return object_array(self.tfidf_.vocabulary.names())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        tags.input_tags.two_d_array = False
        return tags


def settings_of(features: TextFeatures | None) -> TfIdfSettings:
    if features is None:
        return TfIdfSettings()
    check.check_parameters(features)
    return TfIdfSettings(features.analyzer, features.char_range, features.min_df)

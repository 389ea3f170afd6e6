import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfVectorizer

from skhtc import LocalPerNodeLinear, TextFeatures
from skhtc.datasets import load_api_docs


def words(text, analyzer="word"):
    return TextFeatures(analyzer).fit([text]).get_feature_names_out().tolist()


def assert_same(ours, theirs, train, test):
    matrices = ours.fit_transform(train), ours.transform(test)
    theirs.fit(train)
    names = [name.removeprefix("[").removesuffix("]") for name in ours.get_feature_names_out()]
    assert sorted(names) == sorted(theirs.vocabulary_)
    columns = [theirs.vocabulary_[name] for name in names]
    for matrix, texts in zip(matrices, (train, test), strict=True):
        assert abs(matrix - theirs.transform(texts)[:, columns]).max() < 1e-6


@pytest.mark.parametrize("min_df", [1, 3])
def test_words_equal_scikit_learns_on_real_texts(min_df):
    texts = [text for text in load_api_docs().data if text.isascii()] * 3  # several batches
    theirs = TfidfVectorizer(sublinear_tf=True, min_df=min_df + 2)
    assert_same(TextFeatures("word", min_df=min_df + 2), theirs, texts[::2], texts[1::2])


@given(st.lists(st.text("abAB1_éÉжЖ  ", max_size=30), min_size=1, max_size=5))
def test_words_and_character_ngrams_equal_scikit_learns(texts):
    train = ["Abba żółw", *texts]
    assert_same(TextFeatures("word"), TfidfVectorizer(sublinear_tf=True), train, texts)
    theirs = TfidfVectorizer(sublinear_tf=True, analyzer="char_wb", ngram_range=(2, 3))
    assert_same(TextFeatures("char", char_range=(2, 3)), theirs, train, texts)


@given(st.lists(st.text(), min_size=1, max_size=4))
def test_any_text_gives_a_row_of_unit_length_or_none(texts):
    features = TextFeatures("word+bigram+char+lead", char_range=(2, 8))
    X = features.fit_transform(["word", *texts])
    assert set(np.round(X.multiply(X).sum(axis=1), 4)) <= {0, 1}
    assert abs(X[1:] - features.transform(texts)).max() < 1e-6
    assert len(features.get_feature_names_out()) == X.shape[1]


def test_case_width_and_normal_form_are_ignored():
    assert words("Straße STRASSE") == ["strasse"]
    assert words("CAFÉ " + unicodedata.normalize("NFD", "café") + " cafe") == ["café", "cafe"]
    assert words("\uff21\uff22 ab a\u00adb") == ["ab"]


def test_scripts():
    assert words("हिन्दी भाषा") == ["हिन्दी", "भाषा"]
    assert words("买iPhone手机。好") == ["买", "iphone", "手", "机", "手 机", "好"]
    assert words("ที่ดี") == ["ที่", "ดี", "ที่ ดี"]


def test_unspaced_text_is_classified():
    texts = [
        "今天的足球比赛很精彩",
        "股票市场今天下跌了",
        "ฉันชอบกินข้าวผัด",
        "新しいカメラを買いました",
    ]
    clf = LocalPerNodeLinear().fit(texts, ["sport", "finance", "food", "gadgets"])
    assert clf.predict(["足球队赢了", "买股票", "ข้าวผัดอร่อย", "カメラが好き"]).tolist() == [
        "sport",
        "finance",
        "food",
        "gadgets",
    ]
    assert "足球" in dict(clf.explain("足球队赢了").steps[0].words)


def test_the_default_follows_the_length_of_the_texts():
    assert TextFeatures().fit(["a short one"]).analyzer_ == "word+bigram+char"
    assert TextFeatures().fit(["a long one " * 20]).analyzer_ == "word+bigram+lead"
    with pytest.raises(ValueError, match="no terms"):
        TextFeatures().fit(["", "?!"])


@pytest.mark.parametrize(
    ("sentence", "has_characters"),
    [
        ("Die Krankenversicherung erstattet die Behandlungskosten nicht. ", True),
        ("The health insurer does not pay back the cost of the treatment. ", False),
        ("医疗保险公司不会报销这一次住院治疗的全部费用。", False),
    ],
)
def test_long_texts_get_character_ngrams_where_their_words_are_long(sentence, has_characters):
    features = TextFeatures().fit([sentence * 20] * 3)
    assert ("char" in features.tfidf_.analyzer) == has_characters

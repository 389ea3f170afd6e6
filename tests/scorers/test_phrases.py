import pytest
from hypothesis import given
from hypothesis import strategies as st

from skhtc._scorers.phrases import PhraseMatcher


def found_in(text, *phrases):
    return {phrases[number] for number in PhraseMatcher(list(phrases)).find([text]).phrases}


@pytest.mark.parametrize(
    ("phrase", "text"),
    [
        ("Lamps", "a brass LAMP."),
        ("Battery", "two batteries"),
        ("car", "used cars"),
        ("Machine learning", "on machine-learning\nmodels"),
        ("Vitamin C", "rich in vitamin C"),
        ("Straße", "STRASSEN"),
        ("настольная лампа", "с настольной лампой"),  # noqa: RUF001
        ("kirjasto", "kirjastossa"),
        ("机器学习", "深度机器学习方法"),
        ("ข้าวผัด", "ฉันชอบกินข้าวผัดมาก"),
    ],
)
def test_a_phrase_is_found_in_any_case_ending_and_script(phrase, text):
    assert found_in(text, phrase, "other") == {phrase}


@pytest.mark.parametrize(
    ("phrase", "text"),
    [
        ("art", "an artist's part"),
        ("Vitamin C", "vitamin D"),
        ("Airbus A320", "Airbus A321"),
        ("machine learning", "learning machine"),
        ("internet", "international"),
        ("机器学习", "机器人学习"),
        ("...", "..."),
    ],
)
def test_a_look_alike_is_not(phrase, text):
    assert found_in(text, phrase) == set()


def test_the_longest_and_then_the_closest_phrase_wins():
    phrases = "learning", "machine", "machine learning", "economy", "economics"
    assert found_in("machine learning in economics", *phrases) == {"machine learning", "economics"}
    assert found_in("machine learning, or learning", *phrases) == {"machine learning", "learning"}


def difference(one, other):
    stem = max(n for n in range(min(len(one), len(other)) + 1) if one[:n] == other[:n])
    ending = max(len(one), len(other)) - stem
    return ending if ending == 0 or ending <= min(stem - 2, 3) else None


def naive(words, phrases):
    found, covered = set(), 0
    for start in range(len(words)):
        ranks = {}
        for number, phrase in enumerate(phrases):
            gaps = list(map(difference, phrase, words[start:]))
            if len(gaps) == len(phrase) and None not in gaps and start + len(phrase) > covered:
                ranks[number] = len(phrase), -sum(gaps)
        found |= {number for number, rank in ranks.items() if rank == max(ranks.values())}
        covered = start + max(ranks.values())[0] if ranks else covered
    return found


WORDS = st.builds(str.__add__, st.sampled_from(["a", "aab", "éèa"]), st.text("aéè", max_size=4))


@given(
    st.lists(st.lists(WORDS, max_size=12), max_size=6),
    st.lists(st.lists(WORDS, min_size=1, max_size=3), max_size=30),
)
def test_it_equals_a_naive_search(texts, phrases):
    found = PhraseMatcher(list(map(" ".join, phrases))).find(list(map(" ".join, texts)))
    assert found.n_words.tolist() == list(map(len, texts))
    for row, words in enumerate(texts):
        assert set(found.phrases[found.texts == row]) == naive(words, phrases)

import pytest

from skhtc._encoders.language import ENGLISH_ENCODER, MULTILINGUAL_ENCODER, choose_encoder

GOODS = ["LED desk light", "Persian carpet", "stunt glider on a string", "Earl Grey"]


@pytest.mark.downloads
def test_the_encoder_follows_the_language_of_texts_and_names():
    german = [
        "Schreibtischlampe aus Messing mit Schalter",
        "Wunderschöner Teppich für das Wohnzimmer",
    ] * 5
    for texts, names, expected in [
        (GOODS, ["Lamps", "cs AI"], ENGLISH_ENCODER),
        (german, ["Lamps"], MULTILINGUAL_ENCODER),
        (["ฉันชอบกินข้าวผัด"], ["food"], MULTILINGUAL_ENCODER),
        ([], german, MULTILINGUAL_ENCODER),
    ]:
        assert choose_encoder("auto", None, texts, names).name == expected

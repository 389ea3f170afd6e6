import numpy as np
import pytest
import torch
from helpers import deeper_encoder, shop

from skhtc._encoders.bert_graph import bert_graph
from skhtc._encoders.huggingface import load_encoder, load_tokenizer
from skhtc._encoders.pretrained import Pretrained
from skhtc._encoders.runtime import run_graph

X, Y = shop(noise=0.3)


@pytest.mark.parametrize("kind", ["bert", "roberta", "xlm-roberta"])
def test_the_graph_gives_the_states_of_transformers(encoder, tmp_path, kind):
    source = Pretrained.find(deeper_encoder(encoder, tmp_path, kind))
    tokenizer, model = load_tokenizer(source, 32), load_encoder(source)
    tokens = tokenizer(X[:5])
    found = run_graph(bert_graph(model, tokenizer, averages=False), 1, tokens)
    for states, ids in zip(found, np.split(tokens.items, tokens.bounds[1:-1]), strict=True):
        exact = model(torch.tensor(ids[None]).long()).last_hidden_state[0].detach().numpy()
        assert np.linalg.norm(states - exact) < 0.04 * np.linalg.norm(exact)


def test_a_graph_can_go_on_from_the_states_of_another(encoder, tmp_path):
    source = Pretrained.find(deeper_encoder(encoder, tmp_path))
    tokenizer, model = load_tokenizer(source, 32), load_encoder(source)

    def run(layers, sequences):
        graph = bert_graph(model, tokenizer, averages=False, layers=layers)
        return sequences._replace(items=np.vstack(run_graph(graph, 1, sequences)))

    tokens = tokenizer(X[:5])
    in_two_steps = run(slice(1, None), run(slice(1), tokens))
    np.testing.assert_allclose(in_two_steps.items, run(slice(None), tokens).items, atol=1e-5)


@pytest.mark.parametrize("takes_batches", [True, False])
@pytest.mark.parametrize("averages", [True, False])
def test_no_text_affects_another(encoder, tmp_path, averages, takes_batches):
    source = Pretrained.find(deeper_encoder(encoder, tmp_path))
    tokenizer, model = load_tokenizer(source, 32), load_encoder(source)
    graph = bert_graph(model, tokenizer, averages=averages, takes_batches=takes_batches)
    texts = [" ".join(text.split()[: 1 + n % 4]) for n, text in enumerate(X)]
    for text, found in zip(texts, run_graph(graph, 2, tokenizer(texts)), strict=True):
        np.testing.assert_array_equal(found, run_graph(graph, 1, tokenizer([text]))[0])

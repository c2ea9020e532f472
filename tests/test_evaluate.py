"""The `evaluate` metrics, and models in memory."""

import json

import evaluate
import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from made_up import LARGE_STYLE, WORDS, random_tokens, save_model, write_vectors
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import sslnl
from sslnl import SslnlError
from sslnl.evaluate_metrics import probe
from sslnl.evaluate_metrics.measures import MEASURES

NUMBERS = ["score", "ci_low", "ci_high", "n_items", "n_speakers"]


def load(name, **options):
    sslnl.register()
    return evaluate.load(f"sslnl_{name}", **options)


def metric_for(measure):
    if measure.quantity == "silhouette":
        return load("silhouette"), {"level": measure.level, "projection": measure.name.partition("_")[2]}
    return load(measure.name.partition("_")[2]), {}


WITH_A_METRIC = {name: measure for name, measure in MEASURES.items() if name != "word_ap"}


@pytest.mark.parametrize("measure", WITH_A_METRIC.values(), ids=WITH_A_METRIC)
def test_every_way_in_gives_the_numbers_of_score(measure, data, model, passes):
    expected = sslnl.score(model, data=data, measures=measure.name).set_index("layer")[NUMBERS]
    metric, options = metric_for(measure)
    n_passes = len(passes)
    for given in (model, transformers.AutoModel.from_pretrained(model)):
        results = json.loads(json.dumps(metric.compute(model=given, data=data, **options), allow_nan=False))
        assert {layer: [r[n] for n in NUMBERS] for layer, r in results["tones"].items()} == expected.T.to_dict("list")
    assert len(passes) == n_passes

    tokens, vectors = sslnl.extract(model, data=data, layers="T2")
    tokens = tokens[tokens["table"] == measure.table]
    columns = {"embeddings": vectors["T2"][tokens.index], "labels": tokens["label"], "speakers": tokens["speaker_id"]}
    if measure.fitted:
        columns["splits"] = tokens["split"]
    if measure.name == "word_rsa":
        options = {"vectors": data / "words.vec"}
    at_once = metric.compute(**columns, **options)
    assert [at_once[name] for name in NUMBERS] == pytest.approx(expected.loc["T2"].tolist(), abs=1e-9)
    assert at_once["measure"] == measure.name
    for part in (slice(50), slice(50, 139)):
        metric.add_batch(**{name: np.asarray(column)[part] for name, column in columns.items()})
    metric.add(**{name: list(column)[-1] for name, column in columns.items()})
    assert metric.compute(**options) == at_once


def test_own_vectors_in_any_container():
    tokens, abx = random_tokens(0), load("abx")
    x, labels, speakers = tokens.vectors, tokens.labels.astype(int), tokens.speakers
    expected = abx.compute(embeddings=x, labels=tokens.labels, speakers=speakers, contrasts=[("0", "1"), ("2", "3")])
    tensor = torch.tensor(x, requires_grad=True)
    for vectors in (x.tolist(), tensor, list(tensor), pd.DataFrame(x), pd.Series(list(x))):
        for names in (labels.tolist(), torch.tensor(labels), pd.Series(labels, index=range(60, 0, -1))):
            assert (
                abx.compute(embeddings=vectors, labels=names, speakers=speakers, contrasts=[(0, 1), [2, 3]]) == expected
            )
    assert abx.compute(predictions=x, references=labels, speakers=speakers)["contrasts"] == "all pairs of phones"
    assert abx.compute(embeddings=tensor.bfloat16(), labels=labels, speakers=speakers)["score"] > 0.5


def test_the_probe_is_scikit_learns():
    tokens = random_tokens(1, n=300, speakers=9, spread=2)
    train = tokens.speakers < "6"
    fitted = make_pipeline(StandardScaler(), LogisticRegression(tol=1e-9, max_iter=5000))
    expected = fitted.fit(tokens.vectors[train], tokens.labels[train]).score(
        tokens.vectors[~train], tokens.labels[~train]
    )
    inputs = {"embeddings": tokens.vectors, "labels": tokens.labels, "splits": np.where(train, "Train", "test")}
    known, unknown = load("probe").compute(**inputs, speakers=tokens.speakers), load("probe").compute(**inputs)
    assert known["score"] == unknown["score"] == pytest.approx(expected)
    assert (known["measure"], known["n_speakers"]) == ("phone_probe", 3)
    assert (unknown["measure"], unknown["ci_low"]) == ("phone_probe_within", None)
    made = load("probe").compute(embeddings=tokens.vectors, labels=tokens.labels, speakers=tokens.speakers)
    assert (made["n_speakers"], made["notes"]) == (3, ["The split was made by speaker: two thirds train, seed 0."])


def test_the_probe_is_fitted_alike_in_any_order(monkeypatch):
    fits, fit = [], probe.fit_logistic
    monkeypatch.setattr(probe, "fit_logistic", lambda split: fits.append(fit(split)) or fits[-1])
    tokens = random_tokens(1, n=400, labels=9, speakers=9, dims=40, spread=3)
    for own in (tokens, tokens.select(np.random.default_rng(0).permutation(400))):
        load("probe").compute(embeddings=own.vectors, labels=own.labels, speakers=own.speakers)
    assert np.array_equal(fits[0][1], fits[1][1])


def test_text_vectors_by_token_by_word_or_from_a_file(data):
    by_word, rsa = write_vectors(data / "words.vec", WORDS), load("rsa")
    tokens = random_tokens(2, labels=5)
    words = np.array(WORDS)[tokens.labels.astype(int)]
    inputs = {"embeddings": tokens.vectors, "labels": words, "speakers": tokens.speakers}
    expected = pytest.approx(rsa.compute(**inputs, vectors=data / "words.vec")["score"], abs=1e-6)
    assert rsa.compute(**inputs, text_vectors=by_word)["score"] == expected
    rsa.add_batch(**inputs, text_vectors=[by_word[word] for word in words])
    assert rsa.compute()["score"] == expected
    own, given = (rsa.compute(model="mfcc", data=data, text_vectors=v)["tones"]["mfcc"] for v in (None, by_word))
    assert given["score"] == pytest.approx(own["score"], abs=1e-6)


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("abx", {"labels": ["a"]}, "60 embeddings, 1 labels"),
        ("abx", {"labels": None}, "no labels"),
        ("abx", {"embeddings": np.zeros((60, 3, 2))}, "pool its frames"),
        ("abx", {"embeddings": [[1.0]] * 59 + [[1.0, 2.0]]}, "not a regular array"),
        ("abx", {"embeddings": np.full((60, 2), np.nan)}, r"embeddings\[0\] is empty, NaN"),
        ("abx", {"speakers": ["a"] * 59 + [float("nan")]}, r"speakers\[59\] is empty"),
        ("abx", {"speakers": ["a", "b"] * 30}, "three different speakers"),
        ("abx", {"contrasts": ["01", "23"]}, "pairs of two different labels"),
        ("abx", {"speaker": ["a"] * 60}, "takes no speaker="),
        ("abx", {"model": "mfcc"}, "not both"),
        ("abx", {"data": "demo"}, "goes with model="),
        ("probe", {"splits": ["dev"] * 60}, "holds 'dev'"),
        ("probe", {"splits": ["train"] + ["test"] * 59}, "'1' has no train token"),
        ("rsa", {}, "needs the words' text vectors"),
        ("silhouette", {"projection": "abx"}, "projection pca, lda or lda_shrunk"),
    ],
)
def test_bad_inputs_are_named(name, change, message):
    tokens = random_tokens(0)
    with pytest.raises(SslnlError, match=message):
        load(name).compute(
            **{"embeddings": tokens.vectors, "labels": tokens.labels, "speakers": tokens.speakers} | change
        )


def test_batches_do_not_outlive_an_error():
    tokens, abx = random_tokens(0), load("abx", keep_in_memory=True)
    inputs = {"embeddings": tokens.vectors, "labels": tokens.labels, "speakers": tokens.speakers}
    abx.add_batch(**inputs)
    with pytest.raises(SslnlError, match=r"speakers\[60\] is empty"):
        abx.compute(embeddings=tokens.vectors, labels=tokens.labels)
    abx.add_batch(**inputs)
    assert abx.compute() == abx.compute(**inputs)


def vectors_of(model, data):
    return sslnl.extract(model, data=data).vectors


@pytest.mark.parametrize(
    ("class_name", "config"),
    [
        ("Wav2Vec2ForCTC", {}),
        ("Wav2Vec2ForPreTraining", LARGE_STYLE),
        ("HubertModel", {}),
        ("WavLMForSequenceClassification", {}),
        ("Wav2Vec2ConformerModel", {}),
        ("Wav2Vec2BertModel", {}),
        ("WhisperForConditionalGeneration", {}),
    ],
)
def test_a_model_in_memory_is_its_checkpoint_and_is_left_as_it_was(class_name, config, data, tmp_path, monkeypatch):
    folder = save_model(tmp_path / "model", class_name, **config)
    model = getattr(transformers, class_name).from_pretrained(folder).train()
    before = repr(model), model.config.to_dict(), {name: p.clone() for name, p in model.state_dict().items()}
    state = torch.get_rng_state()
    found = vectors_of(model, data)
    assert torch.equal(torch.get_rng_state(), state)
    assert (repr(model), model.config.to_dict()) == before[:2]
    assert all(torch.equal(p, before[2][name]) for name, p in model.state_dict().items())
    assert all(m.training and type(m).__module__.startswith(("torch", "transformers")) for m in model.modules())
    assert all(p.requires_grad for name, p in model.named_parameters() if "embed_positions" not in name)
    ours = [path.name for path in (tmp_path / "cache/vectors").iterdir()]
    monkeypatch.setenv("SSLNL_CACHE", str(tmp_path / "other"))
    for layer, expected in vectors_of(folder, data).items():
        assert np.array_equal(found[layer], expected)
    assert [path.name for path in (tmp_path / "other/vectors").iterdir()] == ours


def ablate_by_hook(model):
    model.encoder.layers[1].feed_forward.register_forward_hook(lambda module, inputs, out: out * 0)


def swap_a_module(model):
    model.encoder.layers[1].feed_forward.intermediate_act_fn = torch.nn.Identity()


def change_a_number(model):
    model.encoder.layers[1].attention.scaling *= 9


def train_a_little(model):
    model.encoder.layers[1].feed_forward.output_dense.weight.data *= 2


@pytest.mark.parametrize("change", [ablate_by_hook, swap_a_module, change_a_number, train_a_little])
def test_a_changed_model_never_gets_the_cached_vectors(change, data, model, cache):
    held = transformers.AutoModel.from_pretrained(model)
    stock = vectors_of(held, data)
    change(held)
    changed = vectors_of(held, data)
    assert np.allclose(changed["T1"], stock["T1"], atol=1e-4) and not np.allclose(changed["T2"], stock["T2"], atol=1e-2)
    assert np.array_equal(vectors_of(model, data)["T2"], stock["T2"])
    assert len(list((cache / "vectors").iterdir())) == 1 + (change is train_a_little)


def test_half_precision_and_a_models_own_extractor(data, model, tmp_path):
    half = transformers.AutoModel.from_pretrained(model).half()
    half.save_pretrained(tmp_path / "half")
    (extractor := transformers.Wav2Vec2FeatureExtractor(do_normalize=False)).save_pretrained(tmp_path / "half")
    abx = load("abx")
    expected = abx.compute(model=tmp_path / "half", data=data)
    assert abx.compute(model=half, data=data, feature_extractor=extractor) == expected
    assert abx.compute(model=half, data=data) != expected
    assert half.dtype == torch.float16
    with pytest.raises(SslnlError, match="holds no speech encoders"):
        abx.compute(model=torch.nn.Linear(2, 2), data=data)

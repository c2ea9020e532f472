"""A measure and a model family that are added to their registries, and to nothing else, reach the report."""

import numpy as np
import pytest
import soundfile
import torch
import transformers
from made_up import RATE

import sslnl
from sslnl.encoders.families.family import Family
from sslnl.encoders.families.registry import FAMILIES
from sslnl.evaluate_metrics.intervals import jackknife, without_each
from sslnl.evaluate_metrics.measure import Measure, Outcome
from sslnl.evaluate_metrics.measures import MEASURES


class StairsConfig(transformers.PretrainedConfig):
    model_type = "stairs"


class StairsModel(transformers.PreTrainedModel):
    """A layer at 100 frames a second, and its mean over every four."""

    config_class = StairsConfig

    def __init__(self, config):
        super().__init__(config)
        self.fine, self.coarse = torch.nn.Conv1d(1, 6, 160, 160), torch.nn.AvgPool1d(4)
        self.post_init()

    def forward(self, input_values):
        return self.coarse(self.fine(input_values[:, None]))


class Stairs(Family):
    extractor_name = "Wav2Vec2FeatureExtractor"

    def model_class(self):
        return StairsModel

    def layers(self, config):
        return ("fine", "coarse")

    def hops(self, model, extractor):
        return (160, 640)

    def taps(self, model, reach):
        for module in (model.fine, model.coarse):
            yield module.register_forward_hook(lambda _, __, out: reach(out.mT))


def frames_per_token(data):
    lengths = np.array([len(frames) for frames in data.tokens.vectors])
    speakers, leave_one_out = without_each(lengths, data.tokens.speakers)
    return Outcome(jackknife(lengths.mean(), leave_one_out, speakers, n_items=len(lengths)))


@pytest.fixture
def stairs(tmp_path, monkeypatch):
    monkeypatch.setitem(FAMILIES, "stairs", Stairs("stairs", "StairsModel"))
    StairsModel(StairsConfig()).save_pretrained(tmp_path / "toy-stairs")
    transformers.Wav2Vec2FeatureExtractor(do_normalize=False).save_pretrained(tmp_path / "toy-stairs")
    return tmp_path / "toy-stairs"


def test_a_family_with_a_frame_rate_for_each_layer(stairs, data, tmp_path):
    tokens, vectors = sslnl.extract(stairs, data=data)
    model, token = StairsModel.from_pretrained(stairs), tokens.iloc[1]
    audio = torch.from_numpy(soundfile.read(data / token.audio_filepath, dtype="float32")[0])[None]
    with torch.no_grad():
        layers = {"fine": (160, model.fine(audio)), "coarse": (640, model(audio)[0])}
    start, end = round(token.start_time * RATE), round(token.end_time * RATE)
    for layer, (hop, frames) in layers.items():
        np.testing.assert_allclose(vectors[layer][1], frames[:, start // hop : -(-end // hop)].mean(dim=1), atol=1e-6)

    table = sslnl.score(stairs, "mfcc", data=data, measures="phone_abx", out=tmp_path / "out")
    assert table["layer"].tolist() == ["fine", "coarse", "mfcc"]
    assert "toy-stairs" in (tmp_path / "out/report.html").read_text("utf-8")


def test_a_measure_on_frames_for_which_lower_is_better(stairs, data, tmp_path, monkeypatch):
    measure = Measure(
        name="phone_frames",
        title="Frames in a phone",
        quantity="frames",
        definition="How many frames a token has.",
        table="phone",
        pooling="none",
        compute=frames_per_token,
        higher_is_better=False,
        bounds=(0, np.inf),
    )
    monkeypatch.setitem(MEASURES, measure.name, measure)
    table = sslnl.score(stairs, "mfcc", data=data, measures="phone_frames,phone_abx", out=tmp_path / "out")
    scores = table.query("measure == 'phone_frames'").set_index("layer")["score"]
    phones = sslnl.extract("mfcc", data=data).tokens.query("table == 'phone'")
    for layer, rate in {"fine": 100, "coarse": 25, "mfcc": 100}.items():
        first, last = ((phones[column] * rate).round(6) for column in ("start_time", "end_time"))
        assert scores[layer] == pytest.approx((np.ceil(last) - np.floor(first)).mean())
    page = (tmp_path / "out/report.html").read_text("utf-8")
    assert "Frames in a phone" in page and "How many frames a token has." in page

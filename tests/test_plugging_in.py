"""A measure, a model family and a study that are added to their registries, and to nothing else, reach the report."""

import re
import shutil
from dataclasses import replace
from typing import ClassVar, NamedTuple

import numpy as np
import pytest
import soundfile
import torch
import transformers
from huggingface_hub import ModelCard
from made_up import RATE

import sslnl
from sslnl.cli.summary import print_summary
from sslnl.encoders.families.family import Family
from sslnl.encoders.families.registry import FAMILIES
from sslnl.evaluate_metrics.intervals import jackknife, without_each
from sslnl.evaluate_metrics.measure import Details, Measure, MeasureInfo, Outcome
from sslnl.evaluate_metrics.measures import MEASURES
from sslnl.reporting.by_layer import ByLayerReport
from sslnl.reporting.report import Methods
from sslnl.reporting.tables import Table
from sslnl.studies.folder import add_to_folder, load_results
from sslnl.studies.registry import STUDIES


class StairsConfig(transformers.PretrainedConfig):
    model_type = "stairs"
    hidden_size = 6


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


def rows_on_page(out):
    """Each row of each table, as the text of its cells."""
    rows = re.findall(r"<tr>(.*?)</tr>", (out / "report.html").read_text("utf-8"), re.DOTALL)
    return [[re.sub("<.*?>", "", cell) for cell in re.findall(r"<t[hd].*?</t[hd]>", row)] for row in rows]


def printed(out, command, capsys):
    capsys.readouterr()
    print_summary(out, command)
    return " ".join(capsys.readouterr().out.split())


def on_card(model, out):
    (about := out.parent / "about.yaml").write_text("title: Toy\nauthors:\n  - name: A made-up lab\nlicense: MIT\n")
    card = ModelCard.load(sslnl.card(model, results=out, metadata=about))
    return {result.metric_type: result for result in card.data.eval_results}, card.text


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


def test_a_measure_on_frames_for_which_lower_is_better(stairs, data, tmp_path, monkeypatch, capsys):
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

    fewest, rows = f"{scores['coarse']:.3f}", rows_on_page(out := tmp_path / "out")
    assert next(row for row in rows if row[0] == "toy-stairs")[2].startswith(f"{fewest} at coarse")
    _, ahead, behind, margin, *_, verdict = next(row for row in rows if row[0] == "Frames in a phone")
    assert (ahead.split(), behind.split()) == (
        ["toy-stairs", fewest, "at", "coarse"],
        ["mfcc", f"{scores['mfcc']:.3f}"],
    )
    assert verdict == "beyond speaker noise"
    assert margin.startswith(f"{scores['mfcc'] - scores['coarse']:.3f}")
    assert "Lower is better for Frames in a phone." in page and "ighest" not in page
    summary = printed(out, "score", capsys)
    assert f"phone_frames (lower is better) toy-stairs coarse {fewest}" in summary
    assert "phone_frames (lower is better) toy-stairs beyond speaker noise" in summary
    results, text = on_card(stairs, out)
    assert results["phone_frames"].metric_value == pytest.approx(scores["coarse"], abs=1e-6)
    assert f"| Frames in a phone | coarse | {fewest} |" in text


class Context(NamedTuple):
    context: str


class ContrastError(NamedTuple):
    first: str
    second: str
    score: float


class ErrorReport(ByLayerReport):
    study = "errors"
    measures: ClassVar = {
        "error": MeasureInfo(
            name="error",
            title="Toy error",
            quantity="error rate",
            definition="One minus ABX.",
            higher_is_better=False,
            details=Details(ContrastError, "errors.csv"),
        )
    }
    conditions = Context
    in_percent = True

    def methods(self):
        return Methods("Toy errors", "They are made up.", self.definitions(), Table([], []))


def as_error(score):
    accuracy = score.estimate
    leave_one_out = {speaker: 1 - value for speaker, value in accuracy.leave_one_out.items()}
    ends = {"ci_low": 1 - accuracy.ci_high, "ci_high": 1 - accuracy.ci_low}
    estimate = replace(accuracy, score=1 - accuracy.score, leave_one_out=leave_one_out, **ends)
    return replace(score, task="toy", estimate=estimate, details=[[a, b, 1 - value] for a, b, value in score.details])


def test_a_study_of_error_rates_mirrors_the_accuracies(model, data, tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(STUDIES, "errors", ErrorReport)
    model = shutil.copytree(model, tmp_path / "tiny")
    table = sslnl.score(model, "mfcc", data=data, measures="phone_abx", out=(out := tmp_path / "out"))
    results = load_results(out)
    (task,) = results.tasks.values()
    task = replace(task, id="toy", study="errors", measure="error", conditions=Context("any")._asdict())
    add_to_folder(out, replace(results, tasks={"toy": task}, scores=list(map(as_error, results.scores))), {})

    best = table.query("model == 'tiny'").nlargest(1, "score").iloc[0]
    lowest, rows = f"{100 * (1 - best.score):.1f}", rows_on_page(out)
    assert [row[1] for row in rows if row[0] == "tiny"][1].startswith(f"{lowest} at {best.layer}")
    of_accuracy, of_error = (row for row in rows if row[0] in ("Phone ABX", "Toy error, context any"))
    assert [cell.split()[0] for cell in of_error[1:3]] == [cell.split()[0] for cell in of_accuracy[1:3]]
    assert of_error[4:] == of_accuracy[4:]
    page = (out / "report.html").read_text("utf-8")
    assert all(text in page for text in ("They are made up.", "One minus ABX.", "errors-layers.pdf"))

    accuracies, errors = sslnl.read_csv(out / "comparisons.csv").itertuples()
    assert (errors.difference, errors.ci_low) == pytest.approx((-accuracies.difference, -accuracies.ci_high))
    assert {"layer", "first", "score", "context"} < set(sslnl.read_csv(out / "errors.csv"))

    summary = printed(out, "errors", capsys)
    assert f"error, context any (lower is better) tiny {best.layer} {lowest}" in summary
    assert "phone_abx" not in summary
    on_hub, text = on_card(model, out)
    assert on_hub["error"].metric_value == pytest.approx(1 - on_hub["phone_abx"].metric_value, abs=2e-6)
    assert f"| Toy error, context any | {best.layer} |" in text

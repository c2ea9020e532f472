"""`sslnl card` and `sslnl cite`."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml
from huggingface_hub import DatasetCard, ModelCard
from made_up import save_model
from made_up_asr import write_transcribed
from made_up_fairseq import save
from made_up_speech import write_mls

import sslnl
from sslnl.evaluate_metrics.measures import MEASURES
from sslnl.model_card.citing import for_zenodo
from sslnl.model_card.metadata import read_metadata
from sslnl.util import citations

ABOUT = "title: Tiny\nauthors:\n  - name: A made-up lab\nlicense: MIT\n"
NASTY = 'A "q" {b} }} <script>x</script> ``` 100% \\input{x}\n---\n# second: line'
CFFCONVERT = shutil.which(os.environ.get("SSLNL_CFFCONVERT") or "cffconvert")


@pytest.fixture
def about(tmp_path):
    (tmp_path / "about.yaml").write_text(ABOUT)
    return tmp_path / "about.yaml"


@pytest.fixture
def own(model, tmp_path):
    return shutil.copytree(model, tmp_path / "own")


def run_example(card, monkeypatch):
    monkeypatch.chdir(card.parent)
    exec(re.search(r"```python\n(.*?)```", card.read_text("utf-8"), re.DOTALL)[1], names := {})
    return names


@pytest.mark.figures
def test_a_converted_model_with_its_scores_and_manifest(about, data, tmp_path, monkeypatch):
    folder = sslnl.convert(save(tmp_path / "last.pt"), out=tmp_path / "m")
    sslnl.manifest(write_mls(tmp_path / "mls"), out=tmp_path / "run")
    table = sslnl.score(tmp_path / "last.pt", "mfcc", data=data, measures="phone_abx,word_rsa", out=tmp_path / "out")
    path = sslnl.card(folder, results=tmp_path / "out", metadata=about, manifest=tmp_path / "run")

    card = ModelCard.load(path)
    on_card = {e.metric_type: e.metric_value for e in card.data.eval_results}
    # A speaker's own score is its pseudo-value, at the layer that is best without it.
    without = sslnl.read_csv(tmp_path / "out/leave_one_out.csv").query("model == 'last.pt'")
    for measure, rows in without.groupby("measure"):
        scores = table.query("model == 'last.pt' and measure == @measure").set_index("layer")["score"]
        left_out = rows.pivot(index="layer", columns="speaker_left_out", values="score").loc[scores.index]
        own = (-6 * left_out.sub(left_out.mean(axis=1), axis=0)).add(scores, axis=0)
        held_out = [own.loc[layer, speaker] for speaker, layer in left_out.idxmax().items()]
        assert on_card[measure] == pytest.approx(sum(held_out) / 7, abs=1e-6)
    assert on_card["word_rsa"] < table.query("model == 'last.pt' and measure == 'word_rsa'")["score"].max() - 0.01
    assert (card.data.license, card.data.pipeline_tag) == ("mit", "feature-extraction")
    for fact in ("last.pt", "after 8 updates", "| MLS | train |", "cc-by-4.0", "(sslnl-layers.png)", "independent"):
        assert fact in card.text
    assert (folder / "sslnl-layers.png").read_bytes().startswith(b"\x89PNG")
    assert str(tmp_path) not in card.content
    assert path.read_bytes() == sslnl.card(folder).read_bytes()
    assert len(run_example(path, monkeypatch)["layers"]) > 1


def test_a_fine_tuned_model_with_its_error_rates(model, about, tmp_path, monkeypatch):
    speech = write_transcribed(tmp_path / "said")
    folder = sslnl.finetune(model, data=speech, out=tmp_path / "tuned", steps=2)
    sslnl.wer(folder, data=speech, split="test", out=tmp_path / "out")
    card = ModelCard.load(path := sslnl.card(folder, results=tmp_path / "out", metadata=about))
    assert {(e.metric_type, e.dataset_split) for e in card.data.eval_results} == {("wer", "test"), ("cer", "test")}
    assert "fine-tuned with CTC from tiny, for 2 steps" in card.text
    assert isinstance(run_example(path, monkeypatch)["text"], str)


def test_other_weights_are_refused_and_synthetic_scores_are_named(own, about, data, tmp_path):
    (data / "sslnl.json").write_text('{"name": "demo", "synthetic": true}')
    sslnl.score(own, data=data, measures="word_rsa", out=tmp_path / "out")
    (result,) = ModelCard.load(sslnl.card(own, results=tmp_path / "out", metadata=about)).data.eval_results
    assert (result.dataset_type, result.dataset_name) == ("demo-synthetic", "demo: tones (synthetic speech)")
    save_model(own, seed=5)
    with pytest.raises(sslnl.SslnlError, match="results of other weights"):
        sslnl.card(own, results=tmp_path / "out")
    card = ModelCard.load(sslnl.card(own))
    assert (card.data.eval_results, "## Scores" in card.text, (own / "sslnl-layers.png").exists()) == (
        None,
        False,
        False,
    )


@pytest.mark.parametrize("exported", [True, False])
def test_the_card_of_a_set(exported, about, data, tmp_path, monkeypatch):
    folder = sslnl.export(data=data, out=tmp_path / "hub", licence="cc-by-4.0") if exported else data
    sslnl.score("mfcc", data=data, measures="word_rsa", out=tmp_path / "out")
    card = DatasetCard.load(path := sslnl.card(folder, metadata=about, results=tmp_path / "out"))
    assert card.data.license == ["cc-by-4.0"] * exported + ["mit"]
    assert [card.text.count(part) for part in ("| tones | phone | 140 |", "## Use", "| mfcc | tones |")] == [1, 1, 1]
    assert path.read_bytes() == sslnl.card(folder).read_bytes()
    assert len(run_example(path, monkeypatch)["scores"]) > 0


def test_what_a_person_wrote_stays(own, about, data, tmp_path):
    (own / "README.md").write_text("---\ntags: [mine]\nthumbnail: x.png\n---\nMy first words.\n")
    text = (path := sslnl.card(own, metadata=about)).read_text("utf-8")
    text = text.replace("## Limits\n", "## Limits\n\nMy limit.\n").replace("## Use\n", "## How I use it\n")
    path.write_text(
        re.sub(r"<!-- sslnl:training.*?/sslnl:training -->", "My training.", text, flags=re.DOTALL), newline="\r\n"
    )
    with (own / "CITATION.cff").open("a") as file:
        file.write("url: https://example.org/mine\n")
    sslnl.score(own, data=data, measures="word_rsa", out=tmp_path / "out")
    about.write_text(ABOUT.replace("Tiny", "Renamed"))

    card = ModelCard.load(sslnl.card(own, metadata=about, results=tmp_path / "out"))
    parts = ("My first words.", "My limit.", "My training.", "## How I use it", "# Renamed", "## Scores")
    assert [card.text.count(part) for part in parts] == [1] * 6
    assert not any(part in card.text for part in ("Tiny", "No scores", "## Training"))
    assert ("mine" in card.data.tags, card.data["thumbnail"]) == (True, "x.png")
    assert "example.org/mine" in (own / "CITATION.cff").read_text()
    assert path.read_bytes() == sslnl.card(own).read_bytes()


def test_a_title_stays_text(own, data, tmp_path):
    authors = [{"family-names": "O'{Neil", "given-names": "Zoë", "orcid": "0000-0002-1825-0097"}, "Sound and Vision"]
    (about := tmp_path / "a.yaml").write_text(
        json.dumps({"title": NASTY, "abstract": NASTY, "authors": authors, "license": "cc by 4.0"})
    )
    sslnl.score(own, data=data, measures="word_rsa", out=tmp_path / "out")
    card = ModelCard.load(sslnl.card(own, metadata=about, results=tmp_path / "out"))
    assert card.data.model_name == " ".join(NASTY.split())
    assert "<script>" not in card.text and card.text.count("```") == 4 and "\n# second" not in card.text
    assert yaml.safe_load((own / "CITATION.cff").read_text("utf-8"))["title"] == NASTY
    entry = re.search(r"@misc.*?\n}", card.text, re.DOTALL)[0]
    assert all(line.count("{") == line.count("}") for line in entry.splitlines()[1:-1])
    assert "and {Sound and Vision}" in entry and r"100\% \textbackslash{}input" in entry
    assert "<script>" not in for_zenodo(read_metadata(str(about)), "model")["description"]
    if CFFCONVERT:
        for folder in (own, Path(__file__).parents[1]):
            subprocess.run([CFFCONVERT, "--validate", "-i", folder / "CITATION.cff"], check=True)


@pytest.mark.parametrize(
    "content",
    [
        ABOUT.replace("\n", "\r\n").encode("utf-8-sig"),
        ABOUT.encode("utf-16"),
        b"# mine\n\nTitle: Tiny\nAuthor: A made-up lab\nLicence: mit license\nabstract:\n",
        b"title: Tiny\nauthors:\n\t- name: A made-up lab\nlicense: [MIT]\ncff-version: 1.2.0\n",
    ],
)
def test_metadata_as_people_save_it(content, about):
    expected = read_metadata(str(about))
    about.write_bytes(content)
    assert read_metadata(str(about)) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("title: Tiny", "not made up: authors, license"),
        (ABOUT.replace("MIT", "cc-by"), "is not one of CC0"),
        (ABOUT.replace("Tiny", "Tiny: a model"), "line 1: is not YAML"),
        (ABOUT + "titel: x", "no key titel"),
        (ABOUT + "doi: none", "not a valid doi"),
        (ABOUT + "keywords: &a [x]\nuses: *a", "alias"),
        ("title: T\nauthors: One, A. and Two, B.\nlicense: MIT", "several authors"),
    ],
)
def test_bad_metadata_is_refused(text, message, own, about):
    about.write_text(text)
    with pytest.raises(sslnl.SslnlError, match=message):
        sslnl.card(own, metadata=about)
    assert not (own / "README.md").exists()


def test_ready_metadata_asks_for_the_licence_and_marks_what_is_published(own, tmp_path):
    with pytest.raises(sslnl.SslnlError, match="licence is not known"):
        sslnl.card(own, metadata="wav2vec2-nl")
    for name in ("wav2vec2-nl", "ssl-nl"):
        with pytest.raises(sslnl.SslnlError, match="This model is not"):
            sslnl.card(own, metadata=name, licence="mit")
    base = save_model(tmp_path / "base", hidden_size=768, num_hidden_layers=12)
    card = ModelCard.load(sslnl.card(base, metadata="wav2vec2-nl", licence="mit"))
    assert re.search(r"published ones.*not measured by sslnl.*CGN-o 10\.4", card.text, re.DOTALL)
    assert (card.data.eval_results, card.data.language) == (None, ["nl"])
    assert "de Heer Kloots, Marianne" in card.text


def test_cite(run, data, tmp_path):
    def keys(text):
        return set(re.findall(r"^@\w+\{(\w+),", text, re.MULTILINE))

    everything = run("cite").stdout
    assert len(keys(everything)) == 5
    assert "10.5281/zenodo.15548947" in everything and "10.5281/zenodo.15550628" in everything
    sslnl.score("mfcc", data=data, measures="word_rsa", out=tmp_path / "out")
    assert keys(sslnl.cite(tmp_path / "out")) == {"deheerkloots2025dutch", "kriegeskorte2008rsa", "sslnl"}


def test_every_entry_of_the_bibliography_is_read_and_printed_as_it_stands():
    text = Path(citations.__file__).with_name("works.bib").read_text("utf-8")
    entries = re.findall(r"^@.*?^}", re.sub(r"  annote = .*\n", "", text), re.DOTALL | re.MULTILINE)
    assert [re.sub(r"\{(\{.*\})\}", r"\1", work.bibtex()) for work in citations.WORKS.values()] == entries
    assert {key for measure in MEASURES.values() for key in measure.works} <= citations.WORKS.keys()

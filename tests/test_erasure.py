"""`--erase`, on `score` and `probe`."""

import numpy as np
import pytest
from made_up_properties import frames_of, write_corpus
from made_up_voices import SNIPPET, people, write_folder

import sslnl
from sslnl import SslnlError


@pytest.fixture
def corpus(tmp_path):
    write_corpus(tmp_path / "c", speakers=10, syllables=100)
    return tmp_path / "c"


def by_erased(table, measure, **conditions):
    rows = table[(table["measure"] == measure) & (table["layer"] == "told")]
    for name, value in conditions.items():
        rows = rows[rows[name] == value]
    return rows.set_index("erased", verify_integrity=True)["score"]


def test_erasing_voicing_removes_the_voicing_contrasts_and_no_others(corpus, tmp_path):
    built = sslnl.build(corpus, out=tmp_path / "set", per_speaker=25)
    options = {"data": built, "contrasts": "near", "layers": "told", "out": (out := tmp_path / "out")}
    plain = sslnl.score(frames_of(corpus), measures="phone_abx", **options)
    table = sslnl.score(frames_of(corpus), measures="phone_abx,phone_probe,word_ap", erase="voicing", **options)
    voicing, others = (by_erased(table, "group_abx", group=name) for name in ("differ in voicing", "others"))
    assert voicing[""] > 0.7 and voicing["random"] > 0.68 and voicing["voicing"] == pytest.approx(0.5, abs=0.03)
    assert others["voicing"] > others[""] - 0.02
    assert set(table["n_speakers"]) == {5} and plain["n_speakers"].item() == 10
    remaining = by_erased(table, "remaining_balanced_accuracy")
    assert remaining[""] > 0.99 and remaining["voicing"] < 0.6

    effects = sslnl.read_csv(out / "effects.csv").query("group == 'differ in voicing'").set_index("effect")
    assert effects["difference"]["after minus random"] == pytest.approx(voicing["voicing"] - voicing["random"])
    assert effects["ci_high"]["after minus before"] < 0
    page = (out / "report.html").read_text("utf-8")
    assert "falls" in page and "No conclusion" not in page and "Belrose" in page
    assert len(sslnl.read_csv(out / "scores.csv")) == len(table) + len(plain)


def test_what_remains_is_read_from_rows_that_the_eraser_never_saw(tmp_path):
    """With few rows for the dimensions, much remains. An eraser that had seen the test rows would leave none."""
    tokens, rng = write_corpus(corpus := tmp_path / "c", syllables=12, recordings=1), np.random.default_rng(0)
    mixing = rng.normal(size=(20, 200))
    for path in (tmp_path / "c-frames/told").iterdir():
        frames = np.load(path)
        np.save(path, frames @ mixing * 0.05 + frames[:, :1] * mixing[0] + 3 * rng.normal(size=(len(frames), 200)))
    options = {"data": corpus, "tokens": "phone", "erase": "voicing", "layers": "told"}
    table = sslnl.probe(frames_of(corpus), target="place", out=(out := tmp_path / "out"), **options)
    assert by_erased(table, "remaining_balanced_accuracy")["voicing"] > 0.7
    page = (out / "report.html").read_text("utf-8")
    assert "no conclusion" in page and "96 tokens are too few to erase it" in page and "falls" not in page

    # Nothing of the test speakers reaches the eraser: a change to one leaves the others' scores as they were.
    def without_one():
        sslnl.probe(frames_of(corpus), target="duration", out=(folder := tmp_path / str(rng.random())), **options)
        return sslnl.read_csv(folder / "leave_one_out.csv").query("measure == 'r2' and speaker_left_out == 'c7'")[
            "score"
        ]

    before, (name,) = without_one(), set(tokens.query("speaker_id == 'c7'")["file_name"])
    np.save(path := tmp_path / f"c-frames/told/{name[:-4]}.npy", -3 * np.load(path))
    assert len(before) == 3 and without_one().tolist() == pytest.approx(before.tolist())


def test_a_number_is_erased_and_is_never_its_own_proof(corpus, tmp_path):
    options = {"data": corpus, "tokens": "phone", "layers": "told", "out": tmp_path / "out"}
    table = sslnl.probe(frames_of(corpus), target="stress,duration", erase="duration", **options)
    remaining, stress = by_erased(table, "remaining_r2"), by_erased(table, "balanced_accuracy")
    assert remaining[""] > 0.7 and remaining["duration"] < 0.1 and stress["duration"] > 0.95
    assert "at chance by construction" in (tmp_path / "out/report.html").read_text("utf-8")
    sslnl.probe(frames_of(corpus), target="stress", erase="manner", **options)
    assert set(sslnl.read_csv(tmp_path / "out/scores.csv").query("erased == 'random'")["erasure"]) == {
        "duration",
        "manner",
    }


def test_erasing_the_speaker_subtracts_their_means(corpus, tmp_path):
    built = sslnl.build(corpus, out=tmp_path / "set")
    options = {"data": built, "measures": "phone_abx", "layers": "told"}
    scores = by_erased(sslnl.score(frames_of(corpus), erase="speaker", out=tmp_path / "out", **options), "phone_abx")
    assert scores[""] == sslnl.score(frames_of(corpus), **options)["score"].item()

    tokens, _ = sslnl.extract(frames_of(corpus), data=built, layers="told")
    x = _["told"][is_phone := (tokens["table"] == "phone").to_numpy()]
    labels, speakers = tokens["label"][is_phone], tokens["speaker_id"][is_phone].to_numpy()
    centred = x - np.array([x[speakers == speaker].mean(axis=0) for speaker in speakers])
    expected = sslnl.SslnlAbx().compute(embeddings=centred, labels=labels, speakers=speakers)["score"]
    assert scores["speaker"] == pytest.approx(expected, abs=1e-6) and scores["random"] < scores["speaker"]


def test_three_test_speakers_get_a_fourth_for_abx(tmp_path):
    write_corpus(corpus := tmp_path / "c", speakers=11, syllables=40)
    (corpus / "metadata.csv").write_text(
        (corpus / "metadata.csv").read_text().replace(",train", ",").replace(",test", ",")
    )
    built = sslnl.build(corpus, out=tmp_path / "set")
    table = sslnl.score(frames_of(corpus), data=built, measures="phone_abx,phone_probe", erase="voicing", layers="told")
    assert table.groupby("measure")["n_speakers"].max()[["phone_abx", "phone_probe"]].tolist() == [4, 3]
    assert table["ci_low"].notna().all()


def test_few_snippets_give_no_conclusion(tmp_path):
    rng = np.random.default_rng(0)

    def pitch(row):
        return rng.uniform(200, 500) if row.gender == "male" else rng.uniform(700, 1500)

    voices = write_folder(tmp_path / "voices", people(["en", "nl"], each=8, clips=1), pitch=pitch)
    table = sslnl.probe("mfcc", data=voices, target="language", erase="gender", out=tmp_path / "out", **SNIPPET)
    assert set(table["erased"]) == {"", "gender", "random"}
    assert "snippets are too few to erase it" in (tmp_path / "out/report.html").read_text("utf-8")
    with pytest.raises(SslnlError, match="needs 20 items of each speaker"):
        sslnl.probe("mfcc", data=voices, target="language", erase="speaker", **SNIPPET)


@pytest.mark.parametrize(
    ("target", "erase", "said"),
    [
        ("age", "speaker", "age is a property of the speaker"),
        ("place", "site", "--erase site needs two values"),
        ("place", "voice", "no target voice"),
    ],
)
def test_bad_input(corpus, target, erase, said):
    (corpus / "speakers.csv").write_text("speaker_id,age,site\n" + "".join(f"c{i},{i},here\n" for i in range(10)))
    with pytest.raises(SslnlError, match=said):
        sslnl.probe(frames_of(corpus), data=corpus, tokens="phone", target=target, erase=erase)

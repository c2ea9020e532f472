"""Figures, tables and sentences for a paper."""

import re
import shutil
import subprocess
import warnings

import numpy as np
import pytest
from made_up_results import LAYERS, STORED, write_results
from matplotlib.figure import Figure
from matplotlib.text import Text
from scipy import stats

import sslnl
from sslnl import SslnlError
from sslnl.reporting.drawing import _family_for
from sslnl.reporting.latex import escaped
from sslnl.studies.folder import load_results

HOSTILE = ["a_b&c#1%$^~{}\\input{x}", "[*]--`!<|>\"'", "é ɛ 普通话 ไทย\N{NO-BREAK SPACE}\u202e😀"]


@pytest.fixture
def results(tmp_path):
    return write_results(tmp_path / "results")


def texts_of(figure):
    """Those that are drawn."""
    drawn, draw = [], Text.draw
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Text, "draw", lambda text, renderer: (drawn.append(text), draw(text, renderer)))
        figure.draw_without_rendering()
    return [text for text in drawn if text.get_visible() and text.get_text().strip()]


def sizes_in(pdf):
    """The width and height of each page, in mm."""
    return np.array(re.findall(rb"/MediaBox \[ 0 0 (\S+) (\S+) \]", pdf.read_bytes()), float) * 25.4 / 72


def by_speaker(out, **where):
    """Each made-up speaker's own value, from the scores without them."""
    rows = sslnl.read_csv(out / "leave_one_out.csv")
    without = rows[(rows[list(where)] == list(where.values())).all(axis=1)]["score"].to_numpy()
    return without.sum() - (len(without) - 1) * without


@pytest.mark.parametrize(
    ("width", "mm", "n_models", "n_subsets"), [("column", 80, 3, 2), ("120 mm", 120, 2, 20), ("page", 170, 30, 1)]
)
def test_a_figure_has_its_width_and_all_its_text_is_legible_and_inside(width, mm, n_models, n_subsets, tmp_path):
    models, subsets = [f"lab/a-long-name-{n}" for n in range(n_models)], [f"language-{n}" for n in range(n_subsets)]
    figure = sslnl.plot(write_results(tmp_path / "in", models, subsets, ["word_ap"]), width=width)
    assert isinstance(figure, Figure) and figure.get_figwidth() * 25.4 == pytest.approx(mm)
    texts = texts_of(figure)
    assert min(text.get_fontsize() for text in texts) >= 7
    assert [t for t in texts if figure.bbox.padded(1).count_contains(t.get_window_extent().corners()) < 4] == []
    assert {*models, *subsets} <= {text.get_text() for text in texts}


def test_each_best_layer_is_named_in_its_panel(results):
    table = load_results(results).table().query("subset == 'nl' and measure == 'word_ap'")
    best = table.loc[table.groupby("model")["score"].idxmax(), "layer"]
    (ax,) = sslnl.plot(results, subsets="nl", measures="word_ap").axes
    assert {text.get_text() for text in ax.texts} >= set(best)


@pytest.mark.figures
def test_what_does_not_fit_a_page_goes_on_to_the_next(tmp_path):
    results = write_results(tmp_path / "in", ["one"], [f"s{n}" for n in range(14)], ["word_ap"])
    sslnl.report(results, out=tmp_path / "out", width="column")
    sizes = sizes_in(tmp_path / "out/layers.pdf")
    assert len(sizes) > 1 and sizes[:, 0] == pytest.approx(80) and (sizes[:, 1] <= 220.001).all()


def test_choosing_orders_and_renames_what_is_shown_and_removes_nothing(results, tmp_path):
    everything = sslnl.report(results, out=(out := tmp_path / "out"))
    kept = {path.name: path.read_bytes() for path in out.iterdir() if path.suffix in (".csv", ".json")}
    choice = {"models": "three,ONE", "names": ["Third", "First"], "measures": "word_rsa", "subsets": "ca"}
    assert sslnl.report(out, out=out, **choice).equals(everything)
    assert {name: (out / name).read_bytes() for name in kept} == kept
    (finding,) = (line for line in (out / "findings.tex").read_text().splitlines() if line.startswith("On "))
    assert finding.startswith("On ca ") and "First" in finding and "two" not in finding
    assert not list(out.glob("tables/nl*"))
    legend = sslnl.plot(out, **choice).legends[0]
    assert [text.get_text() for text in legend.get_texts()][:2] == ["Third", "First"]
    titles = [ax.get_title() for ax in sslnl.plot(out, measures="word_rsa,word_ap", subsets="nl").axes]
    assert titles == [ax.get_title() for ax in sslnl.plot(out, measures="word_ap,word_rsa", subsets="nl").axes][::-1]


def test_leaving_a_model_out_does_not_make_a_difference_significant(results, tmp_path):
    sslnl.report(results, out=tmp_path / "all")
    sslnl.report(results, out=tmp_path / "some", models="one,three")
    pattern = r"one outperformed three by [^)]*\)|between one and three, [^)]*\)"
    of_all, of_some = (re.findall(pattern, (tmp_path / out / "findings.tex").read_text()) for out in ("all", "some"))
    assert of_all == of_some and len(of_all) == 4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": "four"}, "Choose from one, two"),
        ({"names": "A,B"}, "needs 3 different names"),
        ({"names": "A,A,B"}, "needs 3 different names"),
        ({"measures": "wer"}, "Choose from word_ap"),
        ({"subsets": "fy"}, "Choose from ca, nl"),
        ({"width": "wide"}, "Give column, page"),
        ({"width": 3.5}, "from 60 to 600 mm"),
    ],
)
def test_a_bad_choice_is_refused_before_anything_is_written(options, message, results, tmp_path):
    with pytest.raises(SslnlError, match=message):
        sslnl.report(results, out=tmp_path / "out", **options)
    assert not list((tmp_path / "out").glob("[!.]*"))


@pytest.mark.parametrize("study", ["score", "probe", "wer"])
def test_a_table_is_drawn_as_its_folder_is(study):
    def drawn(figure):
        return [[np.asarray(line.get_ydata(), float).tolist() for line in ax.lines] for ax in figure.axes]

    of_table, of_folder = sslnl.plot(load_results(STORED).of(study).table()), sslnl.plot(STORED, study=study)
    np.testing.assert_equal(drawn(of_table), drawn(of_folder))
    assert any(drawn(of_table))


def test_a_plot_can_be_restyled_saved_and_shown_with_no_warning(results, tmp_path):
    table = load_results(results).table()
    with warnings.catch_warnings(action="error"):
        figure = sslnl.plot(table.query("subset == 'nl' and measure == 'word_ap' and layer != 'T3'"))
        figure.axes[0].set_ylim(0, 1)
        figure.savefig(tmp_path / "mine.pdf")
        assert figure._repr_png_().startswith(b"\x89PNG")
    assert b"/Type3" not in (tmp_path / "mine.pdf").read_bytes()
    with pytest.raises(SslnlError, match="no column score"):
        sslnl.plot(table.drop(columns="score"))


@pytest.mark.parametrize("name", ["普通话", "ภาษาไทย"])
def test_other_scripts_are_drawn_in_a_font_that_has_them(name, tmp_path):
    if not all(map(_family_for, name)):
        pytest.skip("this machine has no font for it")
    figure = sslnl.plot(write_results(tmp_path / "in", [name], [name], ["word_ap"]))
    with warnings.catch_warnings(action="error"):  # matplotlib warns of each box
        figure.savefig(tmp_path / "figure.png")


def test_the_findings_give_the_numbers_of_the_tables(results, tmp_path):
    scores = sslnl.report(results, out=(out := tmp_path / "out")).query("subset == 'nl' and measure == 'word_ap'")
    page = (out / "report.html").read_text("utf-8")
    finding = re.search(r"On nl \(12 speakers\), at each model’s best layer, the average precision.*", page)[0]
    assert page.index(finding) < page.index("<img")
    for best in scores.loc[scores.groupby("model")["score"].idxmax()].itertuples():
        interval = f"(95% CI {best.ci_low:.3f} to {best.ci_high:.3f})"
        assert f"{best.score:.3f} {interval} for {best.model} at layer {best.layer}" in finding
    pairs = sslnl.read_csv(out / "comparisons.csv").query("subset == 'nl' and measure == 'word_ap'").sort_values("p")
    assert pairs["difference"].tolist() == pytest.approx((pairs["score_a"] - pairs["score_b"]).tolist())
    assert pairs["p_holm"].tolist() == pytest.approx(
        np.maximum.accumulate(pairs["p"] * [3, 2, 1]).clip(upper=1).tolist()
    )
    for pair in pairs.itertuples():
        assert (f"{pair.model_a} outperformed {pair.model_b} by {pair.difference:.3f}" in finding) == (
            pair.p_holm < 0.05
        )
    assert "their scores are not comparable" in page


def test_layers_of_one_model_have_paired_intervals(results, tmp_path):
    sslnl.report(results, out=(out := tmp_path / "out"))
    rows = sslnl.read_csv(out / "layer_differences.csv").query(
        "model == 'two' and subset == 'ca' and measure == 'word_ap'"
    )
    assert len(rows) == len(LAYERS) * (len(LAYERS) - 1) / 2
    for row in rows.sample(4, random_state=0).itertuples():
        a, b = (
            by_speaker(out, model="two", subset="ca", measure="word_ap", layer=x) for x in (row.layer_a, row.layer_b)
        )
        assert (row.ci_low, row.ci_high) == pytest.approx(stats.ttest_rel(a, b).confidence_interval())


def test_latex_files_of_the_user_stay(results, tmp_path):
    sslnl.report(results, out=(out := tmp_path / "out"))
    mine = [out / "tables/mine.tex", out / "findings.tex"]
    for path in mine:
        path.write_text("mine")
    sslnl.report(results, out=out, subsets="nl")
    assert [path.read_text() for path in mine] == ["mine", "mine"]


def test_no_text_becomes_a_latex_command():
    rng, letters = np.random.default_rng(0), list("".join(HOSTILE) + "input\n")
    ours = r"\\(ensuremath\{(\\[{}]|\\backslash|[<>|])\}|textascii\w+\{\}|[#$%&_]|'\{e\}|sslnlchar)"
    for _ in range(200):
        rest = re.sub(ours, "", escaped("".join(rng.choice(letters, 12))))
        assert not set(rest) & set("\\#$%&_^\n") and rest.count("{") == rest.count("}")


@pytest.mark.parametrize("engine", ["pdflatex", "xelatex"])
def test_every_table_compiles_whatever_the_names_hold(engine, tmp_path):
    if not shutil.which(engine):
        pytest.skip(f"{engine} is not installed")
    sslnl.report(write_results(tmp_path / "in", HOSTILE, HOSTILE[::-1]), STORED, out=(out := tmp_path / "out"))
    inputs = [f"\\input{{{path.relative_to(out).as_posix()}}}\n\n" for path in out.rglob("*.tex")]
    assert len(inputs) == (out / "report.html").read_text("utf-8").count("<table") + 1
    start = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (out / "paper.tex").write_text(start + "".join(inputs) + r"\end{document}")
    done = subprocess.run([engine, "-interaction=batchmode", "paper"], cwd=out, capture_output=True)
    log = (out / "paper.log").read_text(errors="replace")
    assert done.returncode == 0 and "Missing character" not in log, log

"""The TextGrid, ELAN, CTM and word list readers."""

import itertools
import math
import re

import numpy as np
import pytest
import textgrid as other_reader
from made_up_speech import textgrid
from praatio import textgrid as praatio

from sslnl import SslnlError
from sslnl.loaders import dutch
from sslnl.loaders.alignments import speech_tiers
from sslnl.loaders.formats.ctm import read_ctm
from sslnl.loaders.formats.elan import read_elan
from sslnl.loaders.formats.tables import read_text
from sslnl.loaders.formats.textgrid import parse_textgrid, read_textgrid
from sslnl.loaders.formats.word_lists import read_word_list
from sslnl.loaders.speech import Interval, Tier

LABELS = ['"', 'a "b"', "! 12", "[3]", "x = 5", "item [1]:", "één\ntwee", "IntervalTier", "r\\", "7", "<p:>"]


def random_tiers(seed):
    rng = np.random.default_rng(seed)
    tiers = []
    for name in rng.choice(["words", "", "a!b", "words"], 3):
        edges = np.unique([5e-05, *rng.uniform(0, 9, rng.integers(1, 8))]).tolist()
        tiers.append((str(name), [(a, b, str(rng.choice(LABELS))) for a, b in itertools.pairwise(edges)]))
    return tiers


@pytest.mark.parametrize("seed", range(12))
def test_textgrids_read_back_in_any_form(seed, tmp_path):
    tiers = random_tiers(seed)
    text = textgrid(tiers, long=seed % 2 == 0, old_header=seed % 4 == 1)
    encoding = ("utf-8", "utf-16", "latin-1", "utf-8-sig")[seed // 3]
    (path := tmp_path / "a.TextGrid").write_text(text.rstrip() if seed % 3 else text, encoding)
    assert [(tier.name, tier.intervals) for tier in read_textgrid(path)] == tiers


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_the_ipa_is_never_garbled(encoding, tmp_path):
    rng = np.random.default_rng(0)
    for _ in range(150):
        phones = rng.choice([*dutch.IPA, "ɛ̈", "ˈa˥˩", "t͡s"], rng.integers(1, 30))
        (path := tmp_path / "a.txt").write_text(
            text := textgrid([("a", [(i, i + 1, str(p)) for i, p in enumerate(phones)])]), encoding
        )
        assert read_text(path) == text


@pytest.mark.parametrize("long", [False, True])
def test_a_textgrid_cut_anywhere_is_refused(long):
    text = textgrid([("words", [(0, 0.5, "ja"), (0.5, 1.25, "nee")]), ("phones", [(0, 1.25, "j")])], long=long).rstrip()
    for length in range(len(text)):
        with pytest.raises(SslnlError, match=r"a\.TextGrid"):
            parse_textgrid(text[:length], "a.TextGrid")


def test_what_praatio_writes_is_read(tmp_path):
    grid = praatio.Textgrid()
    grid.addTier(praatio.PointTier("pitch", [(0.3, "120")], 0, 2))
    grid.addTier(praatio.IntervalTier("phones", [(0.1, 0.4, "ɛi"), (0.9, 1.5, 'a"')], 0, 2))
    for form in ("short_textgrid", "long_textgrid"):
        grid.save(path := str(tmp_path / "a.TextGrid"), form, includeBlankSpaces=True)
        assert read_textgrid(tmp_path / path) == [Tier("phones", [(0.1, 0.4, "ɛi"), (0.9, 1.5, 'a"')])]


def test_a_binary_textgrid_says_how_to_save_it(tmp_path):
    (path := tmp_path / "a.TextGrid").write_bytes(b"ooBinaryFile\x08TextGrid\x00\x00\x00")
    with pytest.raises(SslnlError, match=r"binary TextGrid. Open it in Praat and choose Save > Save as text file"):
        read_textgrid(path)


def real_textgrids(folder):
    """Each file with the numbers of intervals that Praat reads in it, or None where Praat refuses it."""
    listed = re.findall(r"^(\S+\.TextGrid)\n(?:  .*\n)*?  tiers: (.*)", (folder / "SOURCE.txt").read_text(), re.M)
    return {
        folder / name: None if tiers.startswith("none") else [int(n) for n in re.findall(r"\] (\d+)(?:;|$)", tiers)]
        for name, tiers in listed
    }


def test_real_textgrids_lose_no_interval(real_data, monkeypatch):
    files = real_textgrids(real_data / "annotations")
    assert set(files) == set((real_data / "annotations").glob("*.TextGrid"))
    # Praat counts empty intervals too, so give each a label.
    monkeypatch.setattr("sslnl.loaders.formats.textgrid.Interval", lambda a, b, label: Interval(a, b, label or "empty"))
    for path, counts in files.items():
        if counts is None:
            with pytest.raises(SslnlError, match=f"{path.name}, line 78"):
                read_textgrid(path)
        else:
            assert [max(1, len(tier.intervals)) for tier in read_textgrid(path)] == counts, path.name


def test_real_textgrids_agree_with_another_reader(real_data, tmp_path):
    compared = 0
    for path, counts in real_textgrids(real_data / "annotations").items():
        try:
            (theirs := other_reader.TextGrid(strict=False)).read(str(path), round_digits=12)
        except ValueError, TypeError, AttributeError, EOFError, other_reader.exceptions.TextGridError:
            continue
        if counts:
            tiers = [tier for tier in theirs if isinstance(tier, other_reader.IntervalTier)]
            expected = [[(i.minTime, i.maxTime, i.mark.strip()) for i in tier if i.mark.strip()] for tier in tiers]
            ours = [
                [(round(a, 12), round(b, 12), x.replace("\r", "")) for a, b, x in t.intervals]
                for t in read_textgrid(path)
            ]
            assert ours == expected, path.name
            compared += 1
    assert compared >= 12


def test_a_chronological_textgrid_equals_its_source_unless_cut(real_data):
    path = real_data / "annotations/derived_mary_chronological.TextGrid"
    assert read_textgrid(path) == read_textgrid(path.with_name("praatio_mary.TextGrid"))
    with pytest.raises(SslnlError, match="cut short"):
        parse_textgrid(read_text(path).rpartition("! word:")[0], "a")


def test_real_elan_and_ctm_files_lose_no_label(real_data):
    folder = real_data / "annotations"
    labels = [i.label for tier in read_elan(folder / "speach_test.eaf") for i in tier.intervals if i.end > i.start]
    assert len(labels) == (folder / "speach_test.eaf").read_text("utf-8").count("<ANNOTATION_VALUE>")
    for path in folder.glob("*.ctm"):
        tokens = [token.label for tokens in read_ctm(path).values() for token in tokens]
        assert tokens == [line.split()[4] for line in path.read_text().splitlines()]


def test_elan_times(tmp_path):
    def tier(name, *annotations):
        cells = (
            f"<ANNOTATION><{a}><ANNOTATION_VALUE>{x}</ANNOTATION_VALUE></{a.split()[0]}></ANNOTATION>"
            for a, x in annotations
        )
        return f'<TIER TIER_ID="{name}" PARTICIPANT="P">{"".join(cells)}</TIER>'

    def aligned(name, first, last):
        return f'ALIGNABLE_ANNOTATION ANNOTATION_ID="{name}" TIME_SLOT_REF1="{first}" TIME_SLOT_REF2="{last}"'

    def under(name, parent):
        return f'REF_ANNOTATION ANNOTATION_ID="{name}" ANNOTATION_REF="{parent}"'

    text = (
        '<ANNOTATION_DOCUMENT><HEADER><MEDIA_DESCRIPTOR MIME_TYPE="audio/x-wav" TIME_ORIGIN="1000"/></HEADER>'
        "<TIME_ORDER>"
        '<TIME_SLOT TIME_SLOT_ID="1" TIME_VALUE="250"/><TIME_SLOT TIME_SLOT_ID="2" TIME_VALUE="500"/>'
        '<TIME_SLOT TIME_SLOT_ID="3"/></TIME_ORDER>'
        + tier("a", (aligned("x", 1, 2), "ja"), (aligned("y", 2, 3), "unaligned"))
        + tier("b", (under("z", "x"), "yes"))
        + tier("c", (under("v", "z"), "j"), (under("w", "z"), "a"))
        + "</ANNOTATION_DOCUMENT>"
    )
    (path := tmp_path / "a.eaf").write_text(text)
    a, b, c = read_elan(path)
    assert (a.speaker, a.intervals[0], b.intervals) == ("P", (1.25, 1.5, "ja"), [(1.25, 1.5, "yes")])
    assert [(math.isnan(i.start), i.label) for i in [a.intervals[1], *c.intervals]] == [
        (True, "unaligned"),
        (True, "j"),
        (True, "a"),
    ]
    path.write_text(text[:-30])
    with pytest.raises(SslnlError, match=r"a\.eaf is not a whole ELAN file"):
        read_elan(path)


def test_ctm_has_durations_and_names_a_bad_line(tmp_path):
    (path := tmp_path / "a.ctm").write_text(";; made up\nrec A 0.5 0.25 ja 0.9\n\nrec\tB\t1,5\t0,5\tnee\n")
    assert read_ctm(path) == {("rec", "A"): [(0.5, 0.75, "ja")], ("rec", "B"): [(1.5, 2, "nee")]}
    path.write_text("rec A 0.5 0.25 ja\nrec A 0.75 0.")
    with pytest.raises(SslnlError, match=r"a\.ctm, line 2"):
        read_ctm(path)


@pytest.mark.parametrize(
    ("names", "words", "phones"),
    [
        ("ORT-MAU|KAN-MAU|KAS-MAU|MAU|MAS", {"ORT-MAU": ""}, {"MAU": ""}),
        ("ORT|KAN|MAU", {"ORT": ""}, {"MAU": ""}),
        ("Ann - words|Ann - phones|B-2 - words", {"Ann - words": "Ann", "B-2 - words": "B-2"}, {"Ann - phones": "Ann"}),
        ("Words|word gloss|phone@X|microphone", {"Words": ""}, {"phone@X": "X"}),
    ],
)
def test_tiers_are_told_by_name(names, words, phones):
    found = speech_tiers([Tier(name, [Interval(0, 1, "a")]) for name in names.split("|")], {}, "a")
    assert [{tier.name: tier.speaker for tier in found[level]} for level in ("word", "phone")] == [words, phones]


@pytest.mark.parametrize(
    "text",
    [
        "aap\nword\nÉén\n",
        "word\r\naap\r\n\r\nword\r\néén",
        "aap, één\nword.",
        "My list\nWoord;uitleg\naap;monkey\nword;x\néén;1\n",
    ],
)
def test_word_lists_as_people_save_them(text, tmp_path):
    (path := tmp_path / "words.txt").write_text(text, "utf-8-sig")
    assert read_word_list(path) == {"aap", "word", "één"}

import inspect
import re
import shlex
from pathlib import Path
from typing import Literal, get_args, get_origin

import numpy as np
import pytest
import typer
from loopback import Webmaus, listening
from made_up import save_model
from made_up_asr import save_ctc, write_transcribed
from made_up_fairseq import save
from made_up_speech import write_metadata, write_mls, write_speech
from made_up_voices import people, write_folder

import sslnl
from sslnl.cli.examples import EXAMPLES
from sslnl.cli.main import app
from sslnl.cli.signatures import read_signature

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
COMMANDS = typer.main.get_command(app).commands


def examples(page, language="python"):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def command_lines(page):
    """Those in its code blocks, and the whole ones in its tables."""
    lines = [line for block in examples(page, "sh") for line in block.replace("\\\n", "").splitlines()]
    lines += re.findall(r"\| `(sslnl \S+ [^`]*)` \|", page.read_text("utf-8"))
    return [
        words[words.index("sslnl") + 1 :] for line in lines if "sslnl" in (words := shlex.split(line, comments=True))
    ]


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for example in examples(page):
        exec(example, names := {})
        assert len(names.get("scores", names.get("tokens"))) > 0


def test_the_commands_of_the_readme_and_of_the_help_run(tmp_path, monkeypatch, no_pauses):
    """On tiny stand-ins in folders of the names that it uses."""
    monkeypatch.chdir(tmp_path)
    save_ctc(Path("facebook/wav2vec2-base-960h"))
    save_model(Path("openai/whisper-tiny"), "WhisperModel", encoder_layers=4)
    write_metadata(Path("my-corpus"), write_speech(Path("my-corpus"), tiers=None))
    write_folder(Path("common-voice"), people(["en", "nl"], each=4, clips=1).assign(seconds=2.2))
    write_transcribed(Path("transcribed"), 5, ["train"] * 4 + ["test"])
    write_mls(Path("mls_dutch"))
    save(Path("checkpoint_best.pt"))
    Path("about.yaml").write_text("title: T\nauthors: [A made-up lab]\nlicense: MIT")
    assert all(f"sslnl {name} {example}" in COMMANDS[name].epilog for name, example in EXAMPLES.items())
    lines = [(name, *shlex.split(example)) for name, example in EXAMPLES.items() if name != "fairseq-env"]
    for words in command_lines(ROOT / "README.md")[2:]:  # the first two are the tutorial's
        lines.append(tuple("facebook/wav2vec2-base-960h" if word == "MODEL" else word for word in words))
    with listening(Webmaus().handler()) as address:
        monkeypatch.setenv("SSLNL_WEBMAUS_URL", f"{address}/services")
        for line in map(list, dict.fromkeys(lines)):
            if line[0] == "align":  # these tones are no speech to align locally
                line = [*(word for word in line if word != "--local"), "--yes"]
            app(line, standalone_mode=False)
    assert Path("paper/layers.pdf").exists() and Path("model/CITATION.cff").exists()


@pytest.mark.parametrize("models", ["stand-ins", pytest.param("real", marks=pytest.mark.slow)])
def test_the_tutorial_runs(models, tmp_path, monkeypatch, capsys):
    """With the real models, it also prints what the page shows."""
    monkeypatch.chdir(tmp_path)
    if models == "stand-ins":
        save_model(Path("facebook/wav2vec2-base-960h"))
        save_model(Path("openai/whisper-tiny"), "WhisperModel")
    for line in command_lines(page := ROOT / "docs/tutorial.md"):
        app(line, standalone_mode=False)
    printed = capsys.readouterr().out + Path("paper/findings.tex").read_text().replace("\\%", "%")
    assert "synthetic speech" in printed and "for Whisper at layer" in printed and "@inproceedings" in printed
    if models == "real":
        shown, found = (
            np.array(re.findall(r"\b0\.\d{3}\b", text), float) for text in ("".join(examples(page, "text")), printed)
        )
        assert len(shown) and np.abs(shown[:, None] - found).min(axis=1).max() < 0.003


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_and_option_in_the_docs_exists(page):
    for name, *arguments in command_lines(page):
        COMMANDS[name].make_context(name, arguments)
    options = {name for command in COMMANDS.values() for p in command.params for name in p.opts + p.secondary_opts}
    text = re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)
    assert set(re.findall(r"`(--[a-z-]+)", text)) - options <= {"--help", "--only", "--fastabx", "--voices"}


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_the_signature_of_its_function(name):
    function = getattr(sslnl, name.replace("-", "_"))
    parameters = {p.name: p for p in inspect.signature(function).parameters.values() if p.name != "show"}
    read = read_signature(function.__name__).parameters
    assert [(p.name, p.default, p.positional) for p in read] == [
        (p.name, p.default, p.kind != p.KEYWORD_ONLY) for p in parameters.values()
    ]
    assert {option.name for option in COMMANDS[name].params} == parameters.keys()

    options = inspect.signature(COMMANDS[name].callback.__wrapped__).parameters
    for key, parameter in parameters.items():
        typed = get_args(options[key].annotation)[0]
        if get_origin(parameter.annotation) is Literal:
            assert get_args(typed) == get_args(parameter.annotation)
        elif parameter.annotation in (bool, int, float, bool | None, int | None, float | None):
            assert typed == parameter.annotation
    for text in (COMMANDS[name].help, *(option.help for option in COMMANDS[name].params)):
        assert text and not re.search(r"In Python|Returns|^As in", text)


def test_links_between_pages_lead_somewhere():
    links = [
        (p, *link) for p in PAGES for link in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", p.read_text("utf-8"))
    ]
    assert links
    for page, file, anchor in links:
        target = page.parent / file if file else page
        assert target.exists(), (page.name, file)
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings], (
                page.name,
                anchor,
            )

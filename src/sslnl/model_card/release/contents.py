"""The files of a release, as copies where the originals hold more than may be shared."""

import fnmatch
import json
import os
import re
import shutil
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from huggingface_hub import get_token

from sslnl.conversion.stripping import write_stripped
from sslnl.core.corpus import Corpus
from sslnl.core.errors import SslnlError
from sslnl.core.files import atomic, check_free_space
from sslnl.core.local_paths import without_paths
from sslnl.core.results import Results
from sslnl.core.results_files import save_results
from sslnl.core.wording import some
from sslnl.loaders.corpora import cgn
from sslnl.loaders.folders import files_under
from sslnl.loaders.formats.tables import read_text
from sslnl.training.manifests import RECORD

_OF_TRAINING = (
    "checkpoint-*/*", "checkpoints/*", "runs/*", "wandb/*", "*__pycache__/*", "optimizer.*", "scheduler.pt",
    "rng_state*", "training_args.bin", "trainer_state.json", "*.log", "*.out", "*.pkl", "*.ckpt", "*.pt", "*.pth",
)  # fmt: skip
_SECRET_NAME = re.compile(
    r"(?i)(?<![a-z])(tokens?|secrets?|credentials?|passwords?)(?![a-z])|\.(pem|key|env)$|^id_(rsa|ed25519|ecdsa)"
)
_OF_A_TOKENIZER = (
    "vocab.json",
    "tokenizer.json",
    "normalizer.json",
    "added_tokens.json",
    "special_tokens_map.json",
    "tokens.txt",
)
_SECRET = rb"\bhf_[A-Za-z0-9]{30,}|-----BEGIN [A-Z ]*PRIVATE KEY|(?i:zenodo\w*token\W{1,5})[A-Za-z0-9]{30,}"
_SEARCHED_BYTES = 20 * 2**20
_CGN_RECORDING = re.compile(r"f[nv]\d{6}(?!\d)", re.IGNORECASE)


@dataclass
class Contents:
    """By name in the release: the file to send. Copies are made under `scratch`."""

    scratch: Path
    files: dict[str, Path] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)  # and why

    def add_folder(self, folder: Path, prefix: str = "") -> None:
        """Hidden files never count."""
        for name, path in files_under(folder).items():
            if any(fnmatch.fnmatch(name, pattern) for pattern in _OF_TRAINING):
                why = (
                    "give it as --checkpoint" if name.endswith(".pt") and "check" in name else "left over from training"
                )
                self.left_out[prefix + (name.partition("/")[0] + "/" * ("/" in name))] = why
            elif (
                (path.name not in _OF_A_TOKENIZER and _SECRET_NAME.search(path.name))
                or _leads_to_a_hidden_file(path, folder)
                or _has_a_token(path)
            ):
                self.left_out[prefix + name] = "it may hold a secret"
            else:
                refuse_cgn([name] * (path.suffix.lower() not in (".json", ".csv")))
                self.add(prefix + name, path)

    def add(self, name: str, path: Path) -> None:
        """Settings go as a copy without local paths, where they have some."""
        self.files[name] = path
        if (
            path.suffix in (".json", ".yaml", ".yml")
            and path.name not in _OF_A_TOKENIZER
            and path.stat().st_size < _SEARCHED_BYTES
        ):
            text = read_text(path)
            try:
                value = json.loads(text)
                shared = text if without_paths(value) == value else json.dumps(without_paths(value), indent=2) + "\n"
            except ValueError:
                shared = "\n".join(without_paths(f" {line}")[1:] for line in text.split("\n"))
            if shared != text:
                self.write(name, shared.encode())

    def write(self, name: str, content: bytes) -> None:
        with atomic(path := self.scratch / name) as file:
            file.write(content)
        self.files[name] = path
        if _has_a_token(path):
            raise SslnlError(
                f"{name} would give away an access token. Take it out, and revoke it if it was ever shared."
            )

    def add_checkpoint(self, source: Path) -> Path:
        (target := self.scratch / "fairseq" / source.name).parent.mkdir(parents=True, exist_ok=True)
        check_free_space(target.parent, source.stat().st_size if source.is_file() else 0, f"A copy of {source.name}")
        write_stripped(source, target)
        self.files[f"fairseq/{source.name}"] = target
        self.left_out.pop(source.name, None)
        return target

    def add_manifest(self, folder: Path) -> None:
        for name in (RECORD, "hours.csv", "pretrain.yaml"):
            if (folder / name).is_file():
                self.add(f"training/{name}", folder / name)
        for path in sorted(folder.glob("*.tsv")):
            root, *lines = path.read_text("utf-8", "replace").splitlines() or [""]
            if len(Path(root).parts) < 3:  # so near the top that the lines hold local folders too
                lines = [line.rpartition("/")[2] for line in lines]
            self.write(f"training/{path.name}", "\n".join(["AUDIO", *lines, ""]).encode())

    def add_results(self, results: Results) -> None:
        """Without the utterances of `wer`, whose transcripts may not be anyone's to pass on."""
        models = {key: replace(m, given_as=results.names[key], path=None) for key, m in results.models.items()}
        scores = [replace(s, details=[]) if results.tasks[s.task].study == "wer" else s for s in results.scores]
        runs = {
            key: {name: value for name, value in run.items() if name != "options"} | {"options": _options(run)}
            for key, run in results.runs.items()
        }
        save_results(folder := self.scratch / ".results", replace(results, models=models, scores=scores, runs=runs))
        for path in sorted(folder.iterdir()):
            self.add(f"results/{path.name}", path)

    def for_zenodo(self) -> dict[str, Path]:
        """Its names cannot have a slash, so each folder goes as an archive: the same bytes for the same files."""
        flat = {name: path for name, path in self.files.items() if "/" not in name}
        folders: dict[str, list[str]] = defaultdict(list)
        for name in sorted(self.files.keys() - flat.keys()):
            folders[f"{name.partition('/')[0]}.zip"].append(name)
        if twice := folders.keys() & flat.keys():
            raise SslnlError(f"{some(twice)} would stand for a file and for a folder on Zenodo. Rename one.")
        check_free_space(
            self.scratch,
            sum(self.files[name].stat().st_size for own in folders.values() for name in own),
            "Packing for Zenodo",
        )
        for archive, names in folders.items():
            flat[archive] = self.scratch / ".archives" / archive
            with atomic(flat[archive]) as file, zipfile.ZipFile(file, "w") as packed:
                for name in names:
                    (entry := zipfile.ZipInfo(name)).external_attr = 0o644 << 16
                    entry.file_size = self.files[name].stat().st_size
                    with self.files[name].open("rb") as source, packed.open(entry, "w") as target:
                        shutil.copyfileobj(source, target)
        return flat

    def sizes_on_zenodo(self) -> dict[str, int]:
        """Known before anything is packed, to within an archive's own few bytes a file."""
        sizes: dict[str, int] = defaultdict(int)
        for name, path in self.files.items():
            top, slash, _ = name.partition("/")
            sizes[top + ".zip" * bool(slash)] += path.stat().st_size + (200 + 2 * len(name)) * bool(slash)
        return sizes


def refuse_cgn(names: Iterable[str], corpus: Corpus | None = None) -> None:
    found = [name for name in names if _CGN_RECORDING.match(PurePosixPath(name).name)]
    if corpus:
        found += [source.name for source in corpus.sources if source.url == cgn.CREDIT.url]
        found += [name for name in corpus.tokens["subset"].unique() if re.match(r"(?i)cgn(?![a-z])", name)]
    if found:
        raise SslnlError(
            f"The release holds speech of CGN ({some(found, 3)}), whose licence forbids passing it on. Leave it out."
        )


def _options(run: Mapping[str, dict[str, object]]) -> dict[str, object]:
    """Without the names of the other models in the run."""
    return {name: value for name, value in run.get("options", {}).items() if name != "models"}


def _leads_to_a_hidden_file(path: Path, folder: Path) -> bool:
    """The Hub's own cache is hidden too, and is made of links."""
    real, home = path.resolve(), folder.resolve()
    return any(part.startswith(".") for part in real.parts[len(Path(os.path.commonpath([real, home])).parts) :])


def _has_a_token(path: Path) -> bool:
    if path.stat().st_size > _SEARCHED_BYTES:
        return False
    own = (
        token.strip()
        for token in (get_token(), *map(os.environ.get, ("ZENODO_TOKEN", "ZENODO_SANDBOX_TOKEN")))
        if token
    )
    content = path.read_bytes()
    return bool(re.search(_SECRET, content)) or any(token.encode() in content for token in own if len(token) >= 12)

"""The files of a release, as copies where the originals hold more than may be shared."""

import fnmatch
import json
import mmap
import os
import re
import shutil
import zipfile
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from huggingface_hub import get_token

from sslnl.conversion.stripping import write_stripped
from sslnl.encoders.model_record import AUDIO_DIGESTS, FINETUNING, UTTERANCES
from sslnl.loaders.corpora import cgn
from sslnl.loaders.eval_set import EvalSet
from sslnl.loaders.folders import files_under
from sslnl.loaders.formats.tables import read_text
from sslnl.model_card.anonymous import anonymous_finetuning
from sslnl.results.files import STORE, save_results
from sslnl.results.records import Results
from sslnl.studies.folder import other_views
from sslnl.training.manifests import RECORD
from sslnl.util.csv_files import csv_text, read_csv
from sslnl.util.errors import SslnlError
from sslnl.util.files import atomic, check_free_space
from sslnl.util.local_paths import without_paths
from sslnl.util.progress import log
from sslnl.util.records import read_record
from sslnl.util.wording import some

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
_SEARCHED_BYTES = 20 * 2**20  # of a file of numbers; any other is searched at any size
_OF_NUMBERS = (".safetensors", ".bin", ".pt", ".h5", ".msgpack", ".onnx", ".npy", ".parquet", ".zip")
_OF_SETTINGS = (".json", ".jsonl", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".conf", ".sh")
# Where a folder has the first file, sslnl wrote these beside it. They name speakers and recordings.
_NAMING_PEOPLE = {
    STORE: (
        STORE,
        *other_views(),
        "sample-*.csv",
        "targets-*.csv",
        "items-*.item",
        "findings.tex",
        "tables/*.tex",
        "units/**",
    ),
    "extract.json": ("extract.json", "tokens.csv", "*.npy"),
    RECORD: ("train.tsv", "valid.tsv", RECORD),
}
_ZENODO_TOKENS = ("ZENODO_TOKEN", "ZENODO_SANDBOX_TOKEN")
_CGN_RECORDING = re.compile(r"f[nv]\d{6}(?!\d)", re.IGNORECASE)


@dataclass
class ReleaseFiles:
    """By name in the release: the file to send. Copies are made under `scratch`."""

    scratch: Path
    paths: dict[str, Path] = field(default_factory=dict)
    excluded: dict[str, str] = field(default_factory=dict)  # and why

    def add_folder(self, folder: Path, prefix: str = "") -> None:
        """Hidden files never count."""
        for name, path in files_under(folder).items():
            if any(fnmatch.fnmatch(name, pattern) for pattern in _OF_TRAINING):
                is_checkpoint = name.endswith(".pt") and "check" in name
                top = "".join(name.partition("/")[:2])  # a folder is named once, with its slash
                self.excluded[prefix + top] = "give it as --checkpoint" if is_checkpoint else "left over from training"
            elif _names_people(path, folder):
                self.excluded[prefix + name] = "it names speakers or recordings"
            elif path.name == UTTERANCES and path.with_name(FINETUNING).is_file():
                self.excluded[prefix + name] = f"it names speakers and recordings, so {AUDIO_DIGESTS} goes in its place"
                self.write(prefix + name.removesuffix(UTTERANCES) + AUDIO_DIGESTS, _audio_digests(path))
            elif path.name == FINETUNING:
                record = without_paths(anonymous_finetuning(read_record(path)))
                self.write(prefix + name, (json.dumps(record, indent=2) + "\n").encode())
            elif (
                (path.name not in _OF_A_TOKENIZER and _SECRET_NAME.search(path.name))
                or _leads_to_a_hidden_file(path, folder)
                or _has_a_token(path)
            ):
                self.excluded[prefix + name] = "it may hold a secret"
            else:
                if path.suffix.lower() not in (".json", ".csv"):
                    refuse_cgn([name])
                self.add(prefix + name, path)

    def add(self, name: str, path: Path, *, is_settings: bool = False) -> None:
        """Settings go as a copy without local paths, where they have some."""
        self.paths[name] = path
        if is_settings or (path.suffix.lower() in _OF_SETTINGS and path.name not in _OF_A_TOKENIZER):
            text = read_text(path)
            try:
                value = json.loads(text)
                cut = without_paths(value)
                shared = text if cut == value else json.dumps(cut, indent=2) + "\n"
            except ValueError:
                shared = "\n".join(without_paths(f" {line}")[1:] for line in text.split("\n"))
            if shared != text or _has_a_token(path):
                self.write(name, shared.encode())

    def write(self, name: str, content: bytes) -> None:
        with atomic(path := self.scratch / name) as file:
            file.write(content)
        self.paths[name] = path
        if _has_a_token(path):
            raise SslnlError(
                f"{name} would give away an access token. Take it out, and revoke it if it was ever shared."
            )

    def add_checkpoint(self, source: Path) -> Path:
        target = self.scratch / "fairseq" / source.name
        target.parent.mkdir(parents=True, exist_ok=True)
        check_free_space(target.parent, source.stat().st_size if source.is_file() else 0, f"A copy of {source.name}")
        write_stripped(source, target)
        self.paths[f"fairseq/{source.name}"] = target
        self.excluded.pop(source.name, None)
        return target

    def add_manifest(self, folder: Path) -> None:
        for name in (RECORD, "hours.csv", "pretrain.yaml"):
            if (folder / name).is_file():
                self.add(f"training/{name}", folder / name)
        for path in sorted(folder.glob("*.tsv")):
            log.warning(f"training/{path.name} lists the recordings' file names. If they name people, omit --manifest.")
            root, *lines = path.read_text("utf-8", "replace").splitlines() or [""]
            if len(Path(root).parts) < 3:  # so near the top that the lines hold local folders too
                lines = [line.rpartition("/")[2] for line in lines]
            self.write(f"training/{path.name}", "\n".join(["AUDIO", *lines, ""]).encode())

    def add_results(self, results: Results) -> None:
        """They are anonymous already."""
        models = {
            key: replace(model, given_as=results.names[key].removesuffix(f" ({model.language})"), path=None)
            for key, model in results.models.items()
        }
        save_results(folder := self.scratch / ".results", replace(results, models=models))
        for path in sorted(folder.iterdir()):
            self.add(f"results/{path.name}", path)

    def for_zenodo(self) -> dict[str, Path]:
        """Its names cannot have a slash, so each folder goes as an archive: the same bytes for the same files."""
        flat = {name: path for name, path in self.paths.items() if "/" not in name}
        folders: dict[str, list[str]] = defaultdict(list)
        for name in sorted(self.paths.keys() - flat.keys()):
            folders[f"{name.partition('/')[0]}.zip"].append(name)
        if twice := folders.keys() & flat.keys():
            raise SslnlError(f"{some(twice)} would stand for a file and for a folder on Zenodo. Rename one.")
        size = sum(self.paths[name].stat().st_size for name in self.paths.keys() - flat.keys())
        check_free_space(self.scratch, size, "Packing for Zenodo")
        for archive, names in folders.items():
            flat[archive] = self.scratch / ".archives" / archive
            with atomic(flat[archive]) as file, zipfile.ZipFile(file, "w") as packed:
                for name in names:
                    entry = zipfile.ZipInfo(name)
                    entry.external_attr = 0o644 << 16
                    entry.file_size = self.paths[name].stat().st_size
                    with self.paths[name].open("rb") as source, packed.open(entry, "w") as target:
                        shutil.copyfileobj(source, target)
        return flat

    def sizes_on_zenodo(self) -> dict[str, int]:
        """Known before anything is packed, to within an archive's own few bytes a file."""
        sizes: dict[str, int] = defaultdict(int)
        for name, path in self.paths.items():
            if "/" in name:
                sizes[f"{name.partition('/')[0]}.zip"] += path.stat().st_size + 200 + 2 * len(name)
            else:
                sizes[name] += path.stat().st_size
        return sizes


def refuse_cgn(names: Iterable[str], eval_set: EvalSet | None = None) -> None:
    of_cgn = [name for name in names if _CGN_RECORDING.match(PurePosixPath(name).name)]
    if eval_set:
        of_cgn += [source.name for source in eval_set.sources if source.url == cgn.CREDIT.url]
        of_cgn += [name for name in eval_set.tokens["subset"].unique() if re.match(r"(?i)cgn(?![a-z])", name)]
    if of_cgn:
        raise SslnlError(
            f"The release holds speech of CGN ({some(of_cgn, 3)}), whose licence forbids passing it on. Leave it out."
        )


def _names_people(path: Path, top: Path) -> bool:
    folders = [folder for folder in path.parents if folder.is_relative_to(top)]
    return any(
        path.relative_to(folder).full_match(pattern) and (folder / mark).is_file()
        for folder in folders
        for mark, patterns in _NAMING_PEOPLE.items()
        for pattern in patterns
    )


def _audio_digests(utterances: Path) -> bytes:
    """What `wer` needs to tell that a model was trained on an utterance."""
    try:
        return csv_text(read_csv(utterances)[["split", "audio"]].sort_values(["split", "audio"])).encode()
    except (KeyError, ValueError) as error:
        raise SslnlError(f"{utterances} is damaged ({error}). Restore or remove it.") from error


def _leads_to_a_hidden_file(path: Path, folder: Path) -> bool:
    """The Hub's own cache is hidden too, and is made of links."""
    real, home = path.resolve(), folder.resolve()
    return any(part.startswith(".") for part in real.parts[len(Path(os.path.commonpath([real, home])).parts) :])


def _has_a_token(path: Path) -> bool:
    size = path.stat().st_size
    if not size or (size > _SEARCHED_BYTES and path.suffix.lower() in _OF_NUMBERS):
        return False
    tokens = [(token or "").strip() for token in (get_token(), *map(os.getenv, _ZENODO_TOKENS))]
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        is_there = (content.find(token.encode()) >= 0 for token in tokens if len(token) >= 12)
        return bool(re.search(_SECRET, content)) or any(is_there)

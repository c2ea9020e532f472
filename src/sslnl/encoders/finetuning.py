"""What `finetune` left in a checkpoint."""

from typing import Any

from sslnl.encoders.checkpoint import Checkpoint
from sslnl.encoders.model_record import AUDIO_DIGESTS, FINETUNING, UTTERANCES
from sslnl.loaders.speakers import speaker_key
from sslnl.util.csv_files import read_csv
from sslnl.util.errors import SslnlError
from sslnl.util.records import read_record


def finetuning_of(checkpoint: Checkpoint | None) -> dict[str, Any]:
    path = checkpoint.file(FINETUNING) if checkpoint else None
    return read_record(path) if path else {}


def heard_in_training(checkpoint: Checkpoint | None) -> tuple[set[str], set[str]]:
    """The keys of the audio and of the speakers that it was trained or validated on. A release names no speakers."""
    if not (checkpoint and finetuning_of(checkpoint)):
        return set(), set()
    if not (path := checkpoint.file(UTTERANCES) or checkpoint.file(AUDIO_DIGESTS)):
        return set(), set()
    try:
        rows = read_csv(path).query("split != 'test'")
        return set(rows["audio"]), set(map(speaker_key, set(rows.get("speaker_id", ())))) - {""}
    except (KeyError, NameError, ValueError) as error:
        raise SslnlError(f"{checkpoint.name}: {path.name} is damaged ({error}). Restore or remove it.") from error

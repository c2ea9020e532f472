"""`sslnl convert`."""

import os
import shutil
from pathlib import Path

from sslnl.api.arguments import Name
from sslnl.conversion.folder import write_model
from sslnl.conversion.locate import locate
from sslnl.encoders.model_record import CONVERSION
from sslnl.util.errors import SslnlError
from sslnl.util.files import write_text
from sslnl.util.folders import Output
from sslnl.util.libraries import library_versions
from sslnl.util.progress import log
from sslnl.util.records import record_text


def convert(
    checkpoint: Name,
    *,
    out: Name,
    dict: Name | None = None,
    pretrained: Name | None = None,
    fairseq_python: Name | None = None,
) -> Path:
    """Turn a fairseq checkpoint into a transformers model, and check it. Returns the folder.

    What was checked, with the largest differences, is in its `conversion.json`.

    Args:
        checkpoint: A `.pt` file, `hf://owner/name/file.pt`, or `zenodo:RECORD`.
        out: The model's folder. Nothing is written unless every check passes.
        dict: The `dict.ltr.txt` of a CTC checkpoint that does not hold its letters.
        pretrained: The checkpoint that an old CTC model was fine-tuned from, if it does not hold its architecture.
        fairseq_python: The Python, or the folder, of an environment with fairseq, to check against as well.
    """
    folder = Path(out).expanduser()
    output = Output(folder, "convert", [checkpoint, dict, pretrained])
    output.check()
    python = _python(os.fspath(fairseq_python)) if fairseq_python else None
    dictionary, earlier = (locate(os.fspath(name)) if name else None for name in (dict, pretrained))
    file = locate(os.fspath(checkpoint))
    with output.writing() as staging:
        facts = write_model(staging, file, dictionary=dictionary, pretrained=earlier, python=python)
        record = facts | {"versions": library_versions("torch", "transformers")}
        write_text(staging / CONVERSION, record_text(CONVERSION, record))
    for note in facts["notes"]:
        log.warning(note)
    return folder


def _python(name: str) -> str:
    path = os.path.expanduser(name)
    if not (executable := shutil.which(os.path.join(path, "bin", "python") if os.path.isdir(path) else path)):
        raise SslnlError(f"{name} is neither a Python nor its environment. Make one with `sslnl fairseq-env DIR`.")
    return os.path.abspath(executable)

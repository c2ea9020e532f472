"""`sslnl fairseq-env`."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from sslnl.api.arguments import Name
from sslnl.util.errors import SslnlError
from sslnl.util.files import refuse_to_overwrite

# fairseq 0.12.2 needs Python 3.8 and a pip that still takes omegaconf 2.0's metadata. On a CPU, conda-forge's
# torch 1.13 to 2.1 has wrong GELU gradients.
_CONDA = ["python=3.8", "pip<24.1", "numpy<1.24", "pysoundfile"]
_TORCH = {False: "pytorch=2.4.0=cpu_mkl*", True: "pytorch=2.4.0=cuda120*"}
_PIP = ["hydra-core==1.0.7", "omegaconf==2.0.6", "bitarray", "cython", "editdistance", "regex", "sacrebleu", "tqdm"]
_MARK = ".sslnl-fairseq"  # written once conda's part is whole


def fairseq_env(out: Name, *, cuda: bool | None = None) -> Path:
    """Make an environment with fairseq 0.12.2, by micromamba, mamba or conda. Returns its Python.

    Args:
        out: A new folder.
        cuda: Whether torch is for NVIDIA GPUs. By default it is where this machine has one.
    """
    folder = Path(os.path.abspath(os.path.expanduser(out)))
    python = folder / "bin" / "python"
    if not (conda := next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)):
        raise SslnlError("This needs micromamba, mamba or conda, for Python 3.8. Install one: https://conda-forge.org")
    torch = _TORCH[bool(shutil.which("nvidia-smi")) if cuda is None else cuda]
    if not ((mark := folder / _MARK).is_file() and mark.read_text() == torch):
        refuse_to_overwrite(folder, ["*"])  # conda would empty it
        shutil.rmtree(folder, ignore_errors=True)
        channel = "--override-channels", "--channel", "conda-forge"
        try:
            _run(conda, "create", "--yes", "--prefix", folder, *channel, *_CONDA, torch)
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)  # which held nothing before
            raise
        mark.write_text(torch)
    _run(python, "-m", "pip", "install", *_PIP)
    _run(python, "-m", "pip", "install", "--no-deps", "fairseq==0.12.2")  # its torchaudio would replace torch
    _run(python, "-c", "import fairseq_cli.hydra_train")
    return python


def _run(*command: Name) -> None:
    # A cluster's login node has no GPU, and would otherwise be refused a build for one.
    environment = {"CONDA_OVERRIDE_CUDA": "12.0"} | {k: v for k, v in os.environ.items() if k != "PYTHONPATH"}
    if subprocess.run(command, env=environment, stdout=sys.__stderr__, check=False).returncode:
        raise SslnlError(f"{Path(command[0]).name} failed, as it says above. Mend that, and run this again.")

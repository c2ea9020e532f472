"""A DATA's name -> the folder that holds the set."""

from os import PathLike
from pathlib import Path

from sslnl.core.errors import SslnlError
from sslnl.sslnl_dataset.demo import demo


def data_folder(data: str | PathLike[str]) -> Path:
    """`demo`, `sslnl` or a folder. Write `./demo` for a folder of that name."""
    if data == "demo":
        return demo()
    if data == "sslnl":
        raise SslnlError(
            "This version does not download the official SSL-NL set. Get it from "
            "https://doi.org/10.5281/zenodo.15548947 and give its folder with --data, "
            "or try the tool on synthetic speech with --data demo."
        )
    folder = Path(data).expanduser()
    if not folder.is_dir():
        raise SslnlError(f"{data} is not a folder. Give --data the folder of an evaluation set, or demo.")
    return folder

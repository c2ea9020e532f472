"""Forced alignment by WebMAUS, of the Bavarian Archive for Speech Signals."""

import os
import re
import time
from contextlib import suppress
from urllib.parse import urlsplit
from xml.etree import ElementTree

from sslnl.services.http import GarbledError, UnreachableError, is_garbled, reaching, request, retry
from sslnl.util.errors import SslnlError
from sslnl.util.progress import log

TERMS = """\
WebMAUS is a service of the Bavarian Archive for Speech Signals (BAS) in Munich. In short, it is for
non-profit research by members of academic institutions, and uploads are deleted within 24 hours.
Read its terms: https://clarin.phonetik.uni-muenchen.de/BASWebServices/help/termsOfUsage
You must be allowed to pass these people's voices on. Cite Kisler, Reichel and Schiel (2017)."""

BUSY_PAUSE = 20.0  # seconds
_MAX_WAIT, _MAX_JOB = 3600, 1800
_WORDS_WITHOUT_CHUNKER = 2900  # it takes 3,000, and counts a number as the words that spell it
_AGAIN = "Run the same command again: what is aligned is not sent twice."


def address() -> str:
    default = "https://clarin.phonetik.uni-muenchen.de/BASWebServices/services"
    return (os.environ.get("SSLNL_WEBMAUS_URL") or default).rstrip("/")


def align(wav: bytes, text: str, language: str) -> str:
    """The TextGrid for a recording and its transcript. The upload carries no file name of the user's.

    Raises UnreachableError where the service is down, and SslnlError where this recording failed.
    """
    files = {"SIGNAL": ("speech.wav", wav, "audio/wav"), "TEXT": ("speech.txt", text.encode(), "text/plain")}
    pipe = "G2P_CHUNKER_MAUS_PHO2SYL" if len(re.findall(r"\w+", text)) > _WORDS_WITHOUT_CHUNKER else "G2P_MAUS_PHO2SYL"
    fields = {"PIPE": pipe, "LANGUAGE": language, "OUTFORMAT": "TextGrid", "PRESEG": "true"}

    def run_pipeline() -> ElementTree.Element:
        _wait_for_room()
        with reaching("WebMAUS", error=SslnlError):
            response = request(
                "POST", f"{address()}/runPipeline", starts_a_job=True, files=files, data=fields, timeout=_MAX_JOB
            )
        if response.is_error:
            raise SslnlError(f"WebMAUS refused it with HTTP status {response.status_code}.")
        return _parsed(response.content)

    return _result(retry(run_pipeline, is_garbled, tries=3))


def _wait_for_room() -> None:
    """At load 2 the service asks not to be sent anything."""
    started, told = time.monotonic(), False
    while True:
        with reaching("WebMAUS", _AGAIN):
            load = request("GET", f"{address()}/getLoadIndicator").raise_for_status().text.strip()
        if load in ("0", "1"):
            return
        if load != "2" or time.monotonic() - started > _MAX_WAIT:
            state = "has been fully loaded for an hour" if load == "2" else "does not say how loaded it is"
            raise UnreachableError(f"WebMAUS {state}. {_AGAIN}")
        if not told:
            log.warning("WebMAUS is fully loaded. Waiting for room.")
            told = True
        time.sleep(BUSY_PAUSE)


def _parsed(body: bytes) -> ElementTree.Element:
    with suppress(ElementTree.ParseError):
        if (answer := ElementTree.fromstring(body)).tag == "WebServiceResponseLink":
            return answer
    raise GarbledError("WebMAUS answered with something that is not its usual XML.")


def _result(answer: ElementTree.Element) -> str:
    """A failure comes with HTTP 200 too."""
    success, link, output, warnings = (
        " ".join(answer.findtext(name, "").split()) for name in ("success", "downloadLink", "output", "warnings")
    )
    if success != "true" or not link:
        raise SslnlError(f"WebMAUS failed: {(output or warnings or 'it gave no reason')[-300:]}")
    if urlsplit(link).hostname != urlsplit(address()).hostname:
        raise SslnlError(f"WebMAUS points to another host for the result ({urlsplit(link).hostname}).")
    with reaching("WebMAUS", error=SslnlError):
        response = request("GET", link)
    if response.is_error:
        raise SslnlError(f"WebMAUS gave HTTP status {response.status_code} for the result.")
    return response.content.decode("utf-8-sig", errors="replace")

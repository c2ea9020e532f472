"""Pieces of audio -> fairseq's manifests, with a validation split."""

import os
from collections.abc import Sequence

import numpy as np

from sslnl.loaders.splits import split_role
from sslnl.training.pieces import Piece

RECORD = "manifest.json"
_FEW_RECORDINGS = 20


def train_and_valid(pieces: Sequence[Piece], share: float, seed: int) -> dict[str, list[Piece]]:
    """The source's own validation split, or else that share of the audio, in whole recordings unless those are few."""
    roles = {split: split_role(split) for split in {piece.clip.split for piece in pieces}}
    chosen = {piece.file for piece in pieces if roles[piece.clip.split] == "validation"}
    if not 0 < len(chosen) < len(pieces) or set(roles.values()) <= {"validation", "test"}:
        by_recording = len({str(piece.clip.path) for piece in pieces}) >= _FEW_RECORDINGS
        groups: dict[str, list[Piece]] = {}
        for piece in pieces:
            groups.setdefault(str(piece.clip.path) if by_recording else piece.file, []).append(piece)
        ordered, room, chosen = list(groups.values()), share * sum(piece.samples for piece in pieces), set()
        for index in np.random.default_rng(seed).permutation(len(ordered))[1:]:  # one always stays for training
            chosen |= {piece.file for piece in ordered[index]}
            if (room := room - sum(piece.samples for piece in ordered[index])) <= 0:
                break
    return {split: [p for p in pieces if (p.file in chosen) == (split == "valid")] for split in ("train", "valid")}


def manifest_text(pieces: Sequence[Piece]) -> str:
    """The audio's root, then a relative path and a number of samples on each line."""
    root = os.path.commonpath({piece.file.rpartition(os.sep)[0] or os.sep for piece in pieces})
    skip = len(os.path.join(root, ""))
    lines = [root if root == root.strip() else os.path.join(root, ".")]  # fairseq strips each line
    for piece in pieces:
        name = piece.file[skip:]
        lines.append(f"{'./' if name[0].isspace() else ''}{name}\t{piece.samples}")
    return "\n".join([*lines, ""])

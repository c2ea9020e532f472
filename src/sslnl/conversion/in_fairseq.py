"""Runs in fairseq's own Python (3.8), in the folder that `proof.run_fairseq` has filled. It imports nothing of sslnl.

It puts a checkpoint together from plain data, lets fairseq load it as it would any other, and saves what it computes.
"""

from __future__ import annotations

import ast
import json
import os
from argparse import Namespace
from typing import Any

import numpy as np
import torch


def checkpoint(stored: dict[str, Any], tensors: dict[str, Any], updates: int) -> dict[str, Any]:
    history = {"criterion_name": "", "optimizer_name": "", "lr_scheduler_state": {"best": None}, "num_updates": updates}
    state = {"model": tensors, "optimizer_history": [history], "extra_state": {"train_iterator": {"epoch": 1}}}
    whole = stored.get("args") or stored["cfg"]
    model, task = (whole["model"], whole["task"]) if isinstance(whole.get("model"), dict) else (whole, whole)
    task.update({key: os.getcwd() for key in ("data", "label_dir") if key in task})
    if isinstance(model.get("latent_temp"), str):  # fairseq would evaluate it
        ast.literal_eval(model["latent_temp"])
    for labels in [task["labels"]] if isinstance(task.get("labels"), str) else task.get("labels") or ():
        if not os.path.exists(path := f"dict.{os.path.basename(labels)}.txt"):
            os.link("dict.txt", path)
    if model.get("w2v_path") and "audio_finetuning" in fairseq.tasks.TASK_REGISTRY:  # once a part of pre-training
        task.update({key: "audio_finetuning" for key in ("task", "_name") if task.get(key) == "audio_pretraining"})
    if "w2v_path" in model:  # each version of fairseq finds a fine-tune's architecture in that file
        inner = model.get("w2v_args")
        inner = {"cfg" if isinstance(inner.get("model"), dict) else "args": inner} if inner else stored["pretrained"]
        torch.save(checkpoint(inner, {}, 0), "pretrained.pt")
        model.update(w2v_args=None, w2v_path="pretrained.pt", no_pretrained_weights=True)
    if model is whole:
        return {**state, "args": Namespace(**whole)}
    if "arch" in model:  # an old checkpoint that a newer fairseq has saved again
        whole["model"] = Namespace(**model)
    return {**state, "args": None, "cfg": whole}


def outputs(model: Any, audio: Any, head: str) -> dict[str, Any]:
    """Blocks work time-major, on frames that may be padded at the end."""
    encoder = model.w2v_encoder.w2v_model if head == "ctc" else model
    tensors: dict[str, Any] = {}

    def keep(name: str, value: Any) -> None:
        value = value[0] if isinstance(value, tuple) else value
        tensors[name] = (value[0] if name in ("CNN", "output") else value[: len(tensors["CNN"]), 0]).clone()

    encoder.layer_norm.register_forward_hook(lambda _, __, out: keep("CNN", out))
    encoder.encoder.layers[0].register_forward_pre_hook(lambda _, args: keep("embeds", args))
    for number, block in enumerate(encoder.encoder.layers, start=1):
        block.register_forward_hook(lambda _, __, out, number=number: keep(f"T{number}", out))
    encoder.encoder.register_forward_hook(lambda _, __, out: keep("output", out))
    if head == "ctc":
        tensors["log_probabilities"] = model.get_normalized_probs(model(source=audio, padding_mask=None), True)[:, 0]
    else:
        model(source=audio, padding_mask=None, mask=False, features_only=True)
    if head == "pretraining":
        tensors["final_proj"] = model.final_proj(tensors["output"])
        tensors["project_q"] = model.project_q(model.quantizer(tensors["CNN"][None])["x"])[0]
    return {name: value.numpy() for name, value in tensors.items()}


def main() -> None:
    with open("request.json") as file:
        request = json.load(file)
    tensors = {name: torch.from_numpy(array) for name, array in np.load("tensors.npz").items()}
    # HuBERT's prediction head is not converted, and would need its label files.
    unused = ("label_embs_concat",) if request["head"] != "pretraining" else ()
    tensors = {name: tensor for name, tensor in tensors.items() if not name.endswith(unused)}
    with open("dict.txt", "w", encoding="utf-8") as file:
        file.writelines(f"{symbol} 1\n" for symbol in (request["symbols"] or ["0"] * 5)[4:])
    torch.save(state := checkpoint(request["stored"], tensors, request["updates"]), "model.pt")
    task = None
    if "audio_finetuning" not in fairseq.tasks.TASK_REGISTRY:  # 0.10 reads its letters only with its data
        task = fairseq.tasks.setup_task(state["args"])
        task._target_dictionary = fairseq.data.Dictionary.load("dict.txt")
    (model,), _, task = fairseq.checkpoint_utils.load_model_ensemble_and_task(["model.pt"], task=task, strict=False)
    loaded = model.state_dict()
    for name in loaded:
        if not (name.endswith(unused) or (name in tensors and torch.equal(loaded[name], tensors[name]))):
            raise SystemExit(f"it did not load {name}")
    with torch.no_grad():
        arrays = outputs(model.eval(), torch.from_numpy(np.load("audio.npy"))[None], request["head"])
    np.savez("outputs.npz", **arrays)
    normalize = bool(getattr(getattr(task, "cfg", None) or task.args, "normalize", False))
    with open("answer.json", "w") as file:
        json.dump({"version": fairseq.__version__, "normalize": normalize, "outputs": list(arrays)}, file)


if __name__ == "__main__":
    import fairseq

    main()

"""The audio encoders of language models, which are shaped like Whisper's."""

import math
from typing import Any

from sslnl.encoders.families.family import Reach, hidden_states
from sslnl.encoders.families.whisper import WhisperShaped

_HOP = 320


class AudioTower(WhisperShaped):
    """Its blocks attend to the padding too, as in Voxtral."""

    config_key, prefix, fits_a_card = "audio_config", r"(model\.)?audio_tower\.", False


class MaskedAudioTower(AudioTower):
    """Its language model masks the padding, as in Qwen2-Audio. Leaving that out gives the same frames, sooner."""

    def run(self, model: Any, inputs: Any, n_samples: int, reach: Reach) -> None:
        from torch.nn.functional import gelu

        frames = gelu(model.conv2(gelu(model.conv1(inputs["input_features"])))).mT + model.embed_positions.weight
        frames = frames[:, : math.ceil(n_samples / _HOP)]
        for block in model.layers:
            frames = hidden_states(block(frames, None))

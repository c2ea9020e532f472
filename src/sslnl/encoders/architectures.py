"""The transformers architectures that sslnl can tap, and how they differ."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

# What the model is fed: the waveform, stacked filter banks, or a log-mel spectrogram padded to 30 s.
Input = Literal["waveform", "fbank", "log_mel"]

FEATURE_EXTRACTORS: dict[Input, str] = {
    "waveform": "Wav2Vec2FeatureExtractor",
    "fbank": "SeamlessM4TFeatureExtractor",
    "log_mel": "WhisperFeatureExtractor",
}


@dataclass(frozen=True)
class Architecture:
    module: str  # under transformers.models
    model_class: str
    input: Input = "waveform"
    attention: str = "sdpa"


ARCHITECTURES = {
    "wav2vec2": Architecture("wav2vec2.modeling_wav2vec2", "Wav2Vec2Model"),
    "hubert": Architecture("hubert.modeling_hubert", "HubertModel"),
    "wavlm": Architecture("wavlm.modeling_wavlm", "WavLMModel", attention="eager"),
    "data2vec-audio": Architecture("data2vec.modeling_data2vec_audio", "Data2VecAudioModel"),
    "unispeech": Architecture("unispeech.modeling_unispeech", "UniSpeechModel"),
    "unispeech-sat": Architecture("unispeech_sat.modeling_unispeech_sat", "UniSpeechSatModel"),
    "wav2vec2-conformer": Architecture(
        "wav2vec2_conformer.modeling_wav2vec2_conformer", "Wav2Vec2ConformerModel", attention="eager"
    ),
    "wav2vec2-bert": Architecture(
        "wav2vec2_bert.modeling_wav2vec2_bert", "Wav2Vec2BertModel", "fbank", attention="eager"
    ),
    "whisper": Architecture("whisper.modeling_whisper", "WhisperEncoder", "log_mel"),
}


def layer_names(n_blocks: int) -> tuple[str, ...]:
    return ("CNN", "embeds", *(f"T{i}" for i in range(1, n_blocks + 1)))


def hop_and_field(kernels: Sequence[int], strides: Sequence[int]) -> tuple[int, int]:
    """For a stack of convolutions, the samples between frames and the samples that one frame sees."""
    hop, field = 1, 1
    for kernel, stride in zip(kernels, strides, strict=True):
        hop, field = hop * stride, field + (kernel - 1) * hop
    return hop, field
